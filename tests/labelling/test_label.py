from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.emotions import USUAL_SEVEN
from erc_graph.labelling.student import Linear, teach

NAMES, TEXT = ["anger", "joy", "neutral"], QUICK["extractors"]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_command_labels_by_name_and_saves_an_ordinary_run(keyword_teacher, capsys):
    table = toy_table(60).rename(columns={"text": "Said"})
    table.loc[3, "Said"] = ""
    table.to_csv("chats.csv", index=False)
    flags = "--labels anger,joy,neutral --column text=Said --extractor text=hashing --save run"
    assert main(["label", "chats.csv", "--out", "out.csv", *flags.split()]) == 0
    assert capsys.readouterr().out.startswith("model-labelled: ")
    out = pd.read_csv("out.csv").drop(3)
    assert list(out) == [*table, "prediction", *(f"p_{name}" for name in NAMES), "labelled_by"]
    assert out["prediction"].tolist() == out["label"].tolist()
    assert set(out["labelled_by"]) == {"model-labelled"}
    np.testing.assert_allclose(out.filter(like="p_").sum(axis=1), 1, atol=1e-5)

    run = eg.load("run")
    assert run.predict([{"text": "it is furious"}])[0]["label"] == "anger"
    scores = run.evaluate(table.drop(3))
    assert (scores["split"], scores["weighted_f1"]) == ("unseen", 100)
    assert "No person has checked" in eg.write_report(run, table, "page.html").read_text()


def test_the_datas_own_labels_and_row_order_play_no_part(keyword_teacher):
    table = toy_table().assign(turn=lambda t: t.groupby("dialogue").cumcount())
    first = eg.label(table, extractors=TEXT).filter(like="p_")
    assert list(first) == [f"p_{name}" for name in USUAL_SEVEN]
    other = eg.label(table[::-1].assign(label="x"), extractors=TEXT).filter(like="p_")
    np.testing.assert_allclose(other[::-1], first, atol=1e-4)


def test_the_teacher_reads_each_text_once_and_no_more_than_its_share(keyword_teacher):
    table = toy_table(100)
    table["text"] += [f" {row % 300}" for row in range(len(table))]
    for _ in range(2):
        out = eg.label(table, NAMES, extractors=TEXT, teacher_turns=120)
        assert sum(text.startswith("it is") for text in keyword_teacher) == 120
    assert (out["prediction"] == out["label"]).mean() > 0.9


def test_the_student_learns_from_few_and_keeps_a_rare_class():
    random = np.random.default_rng(0)
    y = random.choice(3, 3000, p=[0.8, 0.17, 0.03])
    x = (random.normal(size=(3000, 20)) + 5 * np.eye(20)[y]).astype(np.float32)
    texts, nothing = pd.Series(map(str, range(3000))), Linear(np.zeros((3, 20)), np.zeros(3))
    asked = []

    def opinions(some):
        asked.append(y[[*map(int, some)]])
        return 8 * np.eye(3)[asked[-1]]

    student, logits = teach(x, texts, opinions, nothing, 400)
    assert f1_score(y, logits.argmax(1), average="macro") > 0.9
    assert f1_score(y, student(x, np.arange(3000)).argmax(1), average="macro") > 0.85
    assert (asked[1] == 2).sum() > 2 * (asked[0] == 2).sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "chats.csv"}, "is an input file"),
        ({"out": "out.doc"}, "name a file that ends in"),
        ({"save": "chats.csv"}, "exists and is not a run"),
        ({"save": "run", "out": "run/out.csv"}, "lies in the run folder"),
        ({"teacher_turns": 0}, "at least 1"),
    ],
)
def test_a_refusal_comes_before_any_work(keyword_teacher, options, message):
    toy_table().to_csv("chats.csv", index=False)
    with pytest.raises(eg.InputError, match=message):
        eg.label("chats.csv", NAMES, **options)
    assert (keyword_teacher, [path.name for path in Path().iterdir()]) == ([], ["chats.csv"])


def test_the_real_teacher_and_prior_on_a_support_export(hub):
    table = pd.read_csv(Path(__file__).with_name("support.csv")).head(100)
    out = eg.label(table, "frustrated,satisfied,confused,neutral", save="run")
    assert f1_score(out["label"], out["prediction"], average="macro") > 0.55
    said = ["I am sick of this, you ruined my order again!", "Thank you, that is wonderful!"]
    found = eg.load("run").predict([[{"speaker": "customer", "text": text}] for text in said])
    assert [turns[0]["label"] for turns in found] == ["frustrated", "satisfied"]
