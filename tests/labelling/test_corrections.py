"""From `suggest`, through a sheet that someone fills in, to `train --from`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from corpus_files import spoken
from encoders import save_text_encoder
from openpyxl import load_workbook
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main

BRIEF = {"epochs": 2, "cross_validate": False}


def chats(dialogues=60, seed=0, **options):
    """The teacher misses the anger in `cross`."""
    table = toy_table(dialogues, seed, **options)
    table.loc[::2, "text"] = table["text"].str.replace("furious", "cross")
    table["text"] += [f" {seed}x{row}" for row in range(len(table))]
    return table.assign(turn=table.groupby("dialogue").cumcount() + 1)


def filled(sheet, table):
    truth = table.set_index(["dialogue", "turn"])["label"]
    return sheet.assign(
        label=[truth[d, t] for d, t in zip(sheet["dialogue"], sheet["turn"], strict=True)]
    )


@pytest.fixture
def run(tmp_path, monkeypatch, keyword_teacher):
    monkeypatch.chdir(tmp_path)
    eg.label(
        chats(),
        "anger,joy,neutral",
        save="run",
        extractors={"text": {"kind": "hashing", "width": 256}},
    )
    return eg.load("run")


def test_corrections_in_a_workbook_mend_what_the_teacher_missed(run):
    table = chats()
    table.drop(columns="label").to_csv("chats.csv", index=False)
    assert main(["suggest", "run", "chats.csv", "--count", "120", "--out", "sheet.xlsx"]) == 0
    sheet = (book := load_workbook("sheet.xlsx")).active
    assert sheet.data_validations.dataValidation[0].formula1 == '"anger,joy,neutral"'
    assert (sheet.max_row, sheet.column_dimensions["H"].hidden) == (121, True)
    truth = table.set_index(["dialogue", "turn"])["label"]
    for row in list(sheet.iter_rows(min_row=2))[10:]:
        row[6].value = truth[row[0].value, row[1].value].upper()
    book.save("sheet.xlsx")
    assert main(["train", "sheet.xlsx", "--from", "run", "--out", "better", "--epochs", "2"]) == 0

    better, new = eg.load("better"), chats(seed=1)
    assert (better.metrics["from_run"], better.metrics["val"]["utterances"]) == ("run", 110)
    assert better.evaluate(new)["macro_f1"] > run.evaluate(new)["macro_f1"] + 5
    # The dialogues of the sheet are known again in the whole table, and are not scored.
    labelled = {row[0].value for row in sheet.iter_rows(min_row=12)}
    assert better.evaluate(table)["utterances"] == (~table["dialogue"].isin(labelled)).sum()
    assert main(["suggest", "run", "chats.csv", "--out", "sheet.xlsx"]) == 1
    assert load_workbook("sheet.xlsx").active["G12"].value


def test_a_row_shows_its_turn_its_context_and_the_guess(run):
    table = chats().drop(columns="label")
    sheet, predicted = eg.suggest(run, table, count=5), run.predict_table(table)
    assert (len(sheet), set(sheet["label"])) == (5, {""})
    for row in sheet.itertuples():
        turns = predicted[predicted["dialogue"] == row.dialogue].set_index("turn")
        assert [row.speaker, row.text, row.guess] == turns.loc[
            row.turn, ["speaker", "text", "prediction"]
        ].tolist()
        before = turns.loc[row.turn - 4 : row.turn - 1]
        assert row.context == "\n".join(before["speaker"] + ": " + before["text"])
    margin = pd.Series(np.diff(np.sort(predicted.filter(like="p_")))[:, -1], predicted["text"])
    assert margin[sheet["text"]].max() < margin.quantile(0.25)


def test_labelled_and_held_out_turns_are_not_suggested(run):
    table = chats(splits=True)
    table.loc[::2, "label"] = ""
    sheet = eg.suggest(run, table, count=1000)
    assert set(sheet["text"]) == set(table.query("split == 'train' and label == ''")["text"])


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.json"])
def test_a_sheet_keeps_its_dialogues_when_sorted_cut_and_saved_anew(run, name):
    table = chats(5)
    table.loc[1, "text"] = '=1 "é"\nand: more'
    eg.suggest(run, table.drop(columns="label"), name, count=8)
    kind = {"csv": pd.read_csv, "xlsx": pd.read_excel, "json": pd.read_json}[name[2:]]
    sheet = filled(kind(name), table).sort_values("text").head(6)
    sheet.rename(columns=str.title).to_csv("saved.csv", sep=";", index=False, encoding="cp1252")
    corpus = eg.read_corpus("saved.csv")
    expected = [
        table[table["dialogue"] == each]["text"].tolist() for each in sheet["dialogue"].unique()
    ]
    assert spoken(corpus) == expected
    found = corpus.turns.query("label != ''")[["dialogue", "turn", "label"]]
    assert sorted(found.to_numpy().tolist()) == sorted(
        sheet[list(found)].astype(str).to_numpy().tolist()
    )


def test_a_long_dialogue_is_cut_to_fit_its_cell(run):
    table = pd.DataFrame({"speaker": "A", "text": [f"{'word ' * 40}{i}" for i in range(400)]})
    sheet = eg.suggest(run, table, "a.xlsx", count=3).assign(label="joy")
    turns = eg.read_corpus(sheet).turns
    assert turns.query("label == 'joy'")["text"].tolist() == sheet["text"].tolist()


@pytest.mark.parametrize(
    ("label", "settings", "message"),
    [
        ("", {}, "no turn has a label"),
        ("rage", {}, "unknown label 'rage'; use one of anger, joy, neutral"),
        ("joy", {"model": "cmn"}, "model='mmgcn', which stays"),
        ("joy", {"model_options": {"hidden_channels": 8}}, "weights do not fit"),
    ],
)
def test_what_cannot_go_on_from_a_run(run, label, settings, message):
    sheet = eg.suggest(run, chats(), count=10).assign(label=label)
    with pytest.raises(eg.InputError, match=message):
        eg.train(sheet, "next", from_run="run", **settings)
    assert not Path("next").exists()


@pytest.mark.parametrize("kind", ["bc-lstm", "topicdiff", "finetune"])
def test_any_run_goes_on_from_its_own_weights_and_remembers_its_dialogues(tmp_path, kind):
    settings = {
        "bc-lstm": {"model": "bc-lstm", "extractors": QUICK["extractors"]},
        "topicdiff": QUICK | {"topicdiff": True},
        "finetune": {"finetune": save_text_encoder(tmp_path / "encoder")},
    }[kind]
    old, new = chats(10, audio=True), chats(10, seed=1)
    first = eg.train(old, tmp_path / "first", settings | BRIEF)
    still = {"learning_rate": 1e-12, "finetune_learning_rate": 1e-12}
    second = eg.train(
        pd.concat([new, old.drop(columns="audio")]),
        from_run=tmp_path / "first",
        **BRIEF | still,
        split_seed=3,
    )
    own = dict(second.model.named_parameters())
    large = {
        name: w
        for name, w in first.model.named_parameters()
        if w.numel() > 1000 and "topics" not in name
    }
    assert large
    for name, weight in large.items():
        torch.testing.assert_close(own[name], weight, atol=1e-5, rtol=0)
    np.testing.assert_equal(second.run.scalers["audio"].mean, first.run.scalers["audio"].mean)
    met = {*first.run.splits["train"].values(), *first.run.splits["val"].values()}
    assert not met & set(second.run.splits["test"].values())
