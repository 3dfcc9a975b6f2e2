"""Several corpora in one table, its scores, and its tests."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.data.answers import Answers
from erc_graph.studies.comparison import holm, paired_bootstrap
from erc_graph.targets import Classification


def noisy(seed, dialogues=30):
    table = toy_table(dialogues, seed, splits=True)
    clear = np.random.default_rng(seed).random(len(table)) < 0.6
    return table.assign(text=table["text"].where(clear, "well"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["chats", "DailyDialog"]):
        noisy(seed).to_csv(f"{name}.csv", index=False)
    (tmp_path / "quick.yaml").write_text(str(QUICK | {"epochs": 1}))

    def run(*words, out="out"):
        flags = ["--out", out, "--config", "quick.yaml", "--seeds", "2", "--variants", "mmgcn,cmn"]
        assert main(["study", "models", *words[:2], *flags, *words[2:]]) == 0
        return (tmp_path / out / "models.md").read_text("utf-8")

    return run


def test_corpora_join_one_table_in_one_command_or_in_turn(run, tmp_path):
    together = run("chats.csv", "DailyDialog.csv")
    assert "| chats: test weighted F1 |" in together and "On chats and DailyDialog." in together
    assert "| DailyDialog: test micro F1 without neutral |" in together
    assert "Partial" not in together
    assert "On chats." in run("chats.csv", out="apart")
    assert run("DailyDialog.csv", out="apart") == together
    latex = (tmp_path / "out/models.tex").read_text("utf-8")
    assert r"\multicolumn{4}{c}{DailyDialog}" in latex and r"\cmidrule(lr){6-9}" in latex
    assert "given different epochs" in run("DailyDialog.csv", "-q", "--epochs", "2")
    assert "Partial: 4 of 6" in run("chats.csv", "--tables-only", "--seeds", "3")


def test_every_figure_follows_from_the_kept_predictions(run):
    scores = "customary,accuracy,per_class,val_macro_f1"
    table = run("DailyDialog.csv", "-q", "--scores", scores, "--spread", "sd")
    turns = pd.read_csv("out/corpora/DailyDialog/models-predictions.csv")
    given = noisy(1).query("split == 'test'")
    assert turns["label"].tolist() == given["label"].tolist()
    assert turns["turn"].tolist() == (given.groupby("dialogue").cumcount() + 1).tolist()
    guesses = [turns[f"cmn, seed {seed}"] for seed in (0, 1)]
    expected = [
        [100 * f1_score(turns["label"], each, labels=labels, average="micro") for each in guesses]
        for labels in (["anger", "joy"], None, ["anger"], ["joy"], ["neutral"])
    ]
    cells = " | ".join(f"{np.mean(v):.2f} ± {np.std(v, ddof=1):.2f}" for v in expected)
    assert f"| cmn | 2 | {cells} |" in table and "val macro F1" in table


def test_users_names_stay_text(tmp_path):
    names = ["=1+1", "<b>|x", r"50%_\input{a}"]
    table = toy_table().replace(dict(zip(["anger", "joy", "neutral"], names, strict=True)))
    variants = {name: {"gamma": number} for number, name in enumerate(names)}
    options = {"variants": variants, "scores": "per_class", "seeds": 1, "epochs": 1}
    eg.run_study("odd", {"../=a": table}, tmp_path, QUICK, **options)
    for file in ("odd.csv", "odd-runs.csv", "corpora/a/odd-predictions.csv"):
        cells = pd.read_csv(tmp_path / file, header=None, dtype=str).stack().dropna()
        assert not cells.str.startswith("=").any()
    lines = (tmp_path / "odd.md").read_text("utf-8").splitlines()[:5]
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
    assert not re.search(r"(?<!\\)<b", "".join(lines))
    assert not re.search(r"\\input|[^\\{]%|[^\\]_", (tmp_path / "odd.tex").read_text("utf-8"))


def test_an_unknown_score_fails_before_training(data, tmp_path, trained):
    with pytest.raises(eg.InputError, match="unknown score 'mae'"):
        eg.run_study("speaker", data, tmp_path, scores="mae")
    assert not trained


def test_the_paired_bootstrap_is_scipys():
    random, target = np.random.default_rng(0), Classification([*"abc"])
    y, group = random.integers(3, size=(150, 8)), np.arange(150).repeat(8)
    easy = random.random(y.shape) * random.random(
        (150, 1)
    )  # errors are shared, and come in dialogues
    guesses = [
        np.where(easy + random.normal(0, 0.1, y.shape) < bar, y, 0)
        for bar in (0.41, 0.41, 0.4, 0.4)
    ]
    runs = [
        Answers(np.arange(y.size), y.ravel(), g.ravel(), g, group, group, group) for g in guesses
    ]

    def difference(chosen):
        return 100 * np.dot(
            [(g[chosen] == y[chosen]).mean() for g in guesses], [0.5, 0.5, -0.5, -0.5]
        )

    expected = stats.bootstrap(
        (np.arange(150),), difference, method="percentile", n_resamples=4000, rng=0
    )
    low, high, p = paired_bootstrap(target, runs[:2], runs[2:])["accuracy"]
    assert (low, high) == pytest.approx(expected.confidence_interval, abs=0.12)
    draws = expected.bootstrap_distribution
    assert p == pytest.approx(2 * min((draws <= 0).mean(), (draws >= 0).mean()), abs=0.05)
    assert paired_bootstrap(target, runs[:1], runs[:1])["macro_f1"] == (0, 0, 1)


def test_holm_by_hand():
    found = holm(pd.Series([0.01, np.nan, 0.04, 0.03, 0.005, 0.6]))
    assert found.tolist() == pytest.approx([0.04, np.nan, 0.09, 0.09, 0.025, 0.6], nan_ok=True)
