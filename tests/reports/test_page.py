import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.reports.drawing import class_marks, learning_curves

BRIEF = QUICK | {"epochs": 1}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports") / "run"
    eg.train(toy_table(splits=True), folder, QUICK, epochs=2)
    return folder


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(run, data, **options):
    return parse(eg.write_report(run, data, "page.html", **options))


def parse(path):
    return BeautifulSoup(Path(path).read_text(encoding="utf-8"), "html.parser")


def texts(page, selector):
    return [" ".join(tag.text.split()) for tag in page.select(selector)]


def rows(page, selector):
    return [cells for row in page.select(f"{selector} tr") if (cells := texts(row, "td"))]


def noisy_table():
    table = toy_table(splits=True)
    table.loc[::3, "label"] = "joy"
    table.loc[1::7, "label"] = ""
    return table


def test_the_command_scores_what_evaluate_scores_however_little_is_drawn(run):
    noisy_table().to_csv("chat.csv", index=False)
    flags = ["--out", "new/page.html", "--max-dialogues", "1", "--explain", "d0-9:2"]
    assert main(["report", str(run), "chat.csv", *flags]) == 0
    page, scores = parse("new/page.html"), eg.load(run).evaluate("chat.csv")

    headline = [f"{scores[key]:.2f}" for key in ("weighted_f1", "macro_f1", "accuracy")]
    assert texts(page, "#scores small")[0] == "{:.1f} to {:.1f}".format(
        *scores["weighted_f1_interval"]
    )
    assert texts(page, "#scores dd") == [*headline, str(scores["utterances"])]
    matrix = np.array([row[1:] for row in rows(page, "#confusion")], int)
    assert matrix.tolist() == scores["confusion_matrix"]
    labelled, predicted, right = matrix.sum(1), matrix.sum(0), 100 * matrix.diagonal()
    shares = [right / n.clip(min=1) for n in (predicted, labelled, (labelled + predicted) / 2)]
    shown = np.array([row[1:6] for row in rows(page, "#per-class")], float)
    np.testing.assert_allclose(shown.T, [labelled, predicted, *shares], atol=0.051)

    assert len(page.select("article")) == 1
    assert "first 1 of 4 dialogues" in texts(page, "#conversations .notice")[0]
    assert "turn 2 of dialogue d0-9" in texts(page, "#explanation h2")[0]
    assert [len(line["points"].split()) for line in page.select("polyline")] == [2, 2]
    assert not page.select("#topics")


def test_timelines_follow_the_spoken_order_and_the_predictors_probabilities(run):
    table = noisy_table().assign(turn=lambda t: t.groupby("dialogue").cumcount())
    table = table.sample(frac=1, random_state=0)
    page = report(run, table, split="all")
    predicted = eg.load(run).predict_table(table)

    for article, (name, turns) in zip(
        page.select("article"), predicted.groupby("dialogue", sort=False), strict=True
    ):
        turns = turns.sort_values("turn")
        assert texts(article, "h3") == [f"Dialogue {name}"]
        assert [chip["title"] for chip in article.select(".timeline .chip")] == [*turns.prediction]
        areas = [re.findall(r"\d+", c.parent["style"]) for c in article.select(".timeline .chip")]
        lanes = texts(article, ".who")
        assert [lanes[int(row) - 2] for row, _ in areas] == [*turns.speaker]
        wrong = turns.label[(turns.label != "") & (turns.label != turns.prediction)]
        assert texts(article, ".miss") == [f"✗ {label[:3]}" for label in wrong]
        shown = [float(re.search(r"[\d.]+", row[3])[0]) for row in rows(article, "table")]
        np.testing.assert_allclose(shown, 100 * turns.filter(like="p_").max(axis=1), atol=0.11)
    assert "Training data makes up" in texts(page, ".notice")[0]


def test_users_text_stays_text_and_nothing_is_fetched():
    markup = """</style></svg>"'><script src=x></script><i onclick=x>{{ 7*7 }}&amp;"""
    table = toy_table(6)
    for column in table:
        table[column] = '<i>"' + table[column] + markup
    table.to_csv("<i>.csv", index=False)
    predictor = eg.train("<i>.csv", config=BRIEF, topicdiff=True)
    page = report(predictor, "<i>.csv", split="all")

    assert not page.select("i, link, img, [src], [onclick]")
    listed, _ = page.select("script")
    assert {turn[1] for d in json.loads(listed.text) for turn in d["turns"]} == {*table.text}
    assert all(link["href"].startswith("#") for link in page.select("[href]"))
    assert not re.search(r"url\(|@import|<i>", page.style.text)
    assert texts(page, "article .text") == [*table.text]
    assert {chip["title"] for chip in page.select(".chip")} == {*table.label}
    assert page.select("#topics .chip")


@pytest.mark.parametrize("model", eg.list_models())
def test_every_model_is_explained(model):
    table = toy_table(3, audio=True).assign(visual=lambda t: t.audio)
    settings = {"extractors": QUICK["extractors"], "epochs": 1, "device": "cpu"}
    predictor = eg.train(table, model=model, topicdiff={"num_topics": 2}, **settings)
    page = report(predictor, table, explain="d0-1:2")
    effects = np.array([row[4:8] for row in rows(page, "#influence")], float)
    assert np.isfinite(effects).all()
    assert len(effects) == (table.dialogue == "d0-1").sum()
    assert ("Edge weight" in page.text) == (model == "mmgcn")
    assert page.select("#topics .chip")


def test_unlabelled_data_is_shown_whole_and_without_scores(run):
    table = toy_table(splits=True).drop(columns="label")
    page = report(run, table)
    assert not page.select("#scores, #confusion, .miss")
    assert len(page.select("article")) == 20
    assert sum(int(row[1]) for row in rows(page, "#per-class")) == len(table)


def test_a_single_turn(run):
    page = report(run, [{"text": "wonderful"}])
    assert len(rows(page, "#influence")) == 1
    assert "nan" not in texts(page, "#influence")[0]


def test_caps_are_stated_for_many_classes_speakers_and_turns_without_text():
    turn = np.arange(160)
    table = pd.DataFrame(
        {
            "dialogue": "long",
            "speaker": [f"S{i % 25}" for i in turn],
            "label": [f"class {i % 35}" for i in turn],
            "audio": list(np.random.default_rng(0).normal(size=(160, 3))),
        }
    )
    page = report(eg.train(table, config=BRIEF | {"extractors": {}}, topicdiff=True), table)
    assert texts(page, "#scores dd")[-1] == "160"
    assert (len(rows(page, "#per-class")), len(rows(page, "#confusion"))) == (35, 30)
    assert len(page.select("article .timeline .chip")) == 150
    assert texts(page, "article .who")[9:] == ["16 others"]
    assert len(page.select("#topics .chip")) == 20 * 3
    for stated in ("30 most frequent of 35", "first 150 of 160", "Of 160 turns, 41 to 160"):
        assert stated in page.text


def test_ids_that_restart_in_each_split_are_told_apart(run):
    table = toy_table(5, splits=True).query("dialogue >= 'd0-3'").assign(dialogue="a:b")
    with pytest.raises(eg.InputError, match="val/a:b or test/a:b"):
        report(run, table, split="all", explain="a:b:1")
    page = report(run, table, split="all", explain="test/a:b:1")
    assert [row[2] for row in rows(page, "#influence")] == [*table.query("split == 'test'").text]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out chat.csv", "is an input file"),
        ("--out link.html", "is an input file"),
        ("--out notes.txt", "ends in .html"),
        ("--out page.html --explain 4", "DIALOGUE:TURN"),
        ("--out page.html --explain d0-0:1", "no dialogue 'd0-0'"),
        ("--out page.html --explain d0-4:0", "has turns 1 to"),
        ("--out page.html --explain d0-4:99", "has turns 1 to"),
        ("--out page.html --max-dialogues 0", "at least 1"),
    ],
)
def test_a_refusal_changes_no_file(run, capsys, flags, message):
    toy_table(splits=True).to_csv("chat.csv", index=False)
    Path("link.html").symlink_to("chat.csv")
    Path("page.html").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert main(["report", str(run), "chat.csv", *flags.split()]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(0, 1e4, width=32), min_size=1, max_size=70))
def test_curves_stay_inside_their_plot(losses):
    history = [{"epoch": epoch, "loss": loss} for epoch, loss in enumerate(losses, 1)]
    (curve,) = learning_curves(history, len(losses), "weighted_f1")
    assert np.all(np.abs(np.array(curve.points) - 0.5) <= 0.5 + 1e-6)
    assert curve.kept == curve.points[-1]
    assert 2 <= len(curve.y_ticks) <= 8


def test_codes_tell_classes_apart_without_colour():
    assert [mark.code for mark in class_marks(["joy", "anger"], [1, -1]).values()] == ["joy", "ang"]
    assert [mark.code for mark in class_marks(["disgust", "dismay"], [0, 0]).values()] == ["1", "2"]
