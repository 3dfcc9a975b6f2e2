import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import LeaveOneGroupOut
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.data.folds import assign_folds, each_fold


def recorded(dialogues=24):
    """Three sessions, and labels that the words give away only in part."""
    table, random = toy_table(dialogues, audio=True), np.random.default_rng(0)
    table["text"] = table["text"].where(random.random(len(table)) < 0.6, "well")
    table["Session"] = "s" + (pd.factorize(table["dialogue"])[0] % 3).astype(str)
    return table


def rows_of(fold, split):
    return np.sort(fold.dialogues.rows(fold.splits[split]))


def test_a_column_is_left_out_as_scikit_learn_does_and_scored_as_separate_runs():
    table, guesses = recorded(), {}
    run = eg.train(table, config=QUICK, folds="session")
    for _, test in LeaveOneGroupOut().split(table, groups=table["Session"]):
        split = np.where(table.index.isin(test), "test", "train")
        alone = eg.train(table.assign(split=split), config=QUICK)
        guesses |= dict(zip(test, alone.predict_table(table.iloc[test])["prediction"], strict=True))
        name = table["Session"].iat[test[0]]
        assert run.metrics["folds"][name]["weighted_f1"] == alone.metrics["test"]["weighted_f1"]
    expected = 100 * f1_score(table["label"], pd.Series(guesses).sort_index(), average="weighted")
    assert run.metrics["test"]["weighted_f1"] == pytest.approx(expected)
    assert 60 < expected < 97
    assert run.metrics["baseline"]["test"]["utterances"] == len(table)
    assert not run.metrics["notes"] and not run.run.splits["test"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("folds", [4, "dialogue:5"])
def test_every_labelled_turn_is_tested_once_and_nothing_of_it_is_trained_on(seed, folds):
    table = toy_table(20, seed, splits=True, audio=True)
    table.loc[::7, "label"] = ""
    data = eg.training.prepare(table, QUICK, folds=folds, split_seed=seed)
    tested = []
    for _, fold in each_fold(data, data.config):
        train, val, test = (rows_of(fold, split) for split in ("train", "val", "test"))
        assert not set(table["dialogue"][test]) & set(table["dialogue"][[*train, *val]])
        mean = np.stack(table["audio"][train]).mean(0)
        np.testing.assert_allclose(fold.scalers["audio"].mean, mean, atol=0.03)
        tested += [row for row in test if fold.dialogues.y[row] >= 0]
    assert sorted(tested) == np.flatnonzero(table["label"] != "").tolist()


def test_copies_share_a_fold_whatever_the_order_of_the_rows():
    table = toy_table(12)
    table["text"] += [f" as I told you {row} times this long afternoon" for row in table.index]
    both = pd.concat(
        [table, table.assign(dialogue=table["dialogue"] + "-again")], ignore_index=True
    )
    found = []
    for rows in (both, both.sort_values("dialogue", ascending=False, kind="stable")):
        folds = assign_folds(eg.training.prepare(rows, QUICK, folds=3))
        found.append([sorted(rows["text"].iloc[tested]) for tested in folds.values()])
        assert sum(len(set(texts)) for texts in found[-1]) == len(table)
    assert found[0] == found[1]


def test_a_speaker_who_is_left_out_is_in_no_training_dialogue():
    table = toy_table(24)
    number = pd.factorize(table["dialogue"])[0]
    table["speaker"] = [f"P{n}" for n in (number + (table["speaker"] == "B")) % 4]
    data = eg.training.prepare(table, QUICK, folds="speaker")
    for name, fold in each_fold(data, data.config):
        assert name not in {*table["speaker"][rows_of(fold, "train")], *fold.roles}
        scored = [row for row in rows_of(fold, "test") if fold.dialogues.y[row] >= 0]
        assert scored == np.flatnonzero(table["speaker"] == name).tolist()


def test_a_study_pools_the_same_folds_as_train(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    recorded().drop(columns="audio").to_csv("t.csv", index=False)
    (tmp_path / "quick.yaml").write_text(str(QUICK))
    flags = ["t.csv", "--folds", "3", "--config", "quick.yaml"]
    assert main(["train", *flags, "--out", "run"]) == 0
    assert "3 folds: weighted F1" in capsys.readouterr().out
    assert (
        main(["study", "models", *flags, "--out", ".", "--seeds", "1", "--variants", "mmgcn,log*"])
        == 0
    )
    found = pd.read_csv("models.csv")["test_weighted_f1"]
    assert found[0] == pytest.approx(eg.load("run").metrics["test"]["weighted_f1"], abs=1e-3)
    assert len(pd.read_csv("corpora/t/models-predictions.csv")) == len(recorded())


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (1, "give 2 to 100"),
        ("2.5", "give 2 to 100"),
        (30, "30 folds cannot be made of 24"),
        ("session:4", "4 folds cannot be made of 3"),
        ("room", "no column 'room'"),
        ("speaker", "leaves none to train on"),
        ("half", "row 2: no half"),
    ],
)
def test_bad_folds_are_named(folds, message):
    table = recorded().assign(half=lambda t: t["Session"].mask(t.index == 1))
    with pytest.raises(eg.InputError, match=message):
        eg.train(table, config=QUICK, folds=folds)
