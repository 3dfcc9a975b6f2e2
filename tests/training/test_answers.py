"""The default run: its linear fit, its roles, small data and modalities of noise."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Callback
from sklearn.linear_model import LogisticRegression
from toy import QUICK, WORDS, toy_table

import erc_graph as eg
from erc_graph.training.linear import FOLDS, Problem

SUPPORT = Path(__file__).parents[1] / "cases/support"
COLUMNS = {"dialogue": "ticket_id", "speaker": "author_type", "text": "body"}
NARROW = {"model_options": {"hidden_channels": 16, "num_layers": 1}, "progress": False}


def test_each_folds_fit_is_scikit_learns():
    y, fold = torch.randint(3, (300,)), torch.arange(300) % FOLDS
    x, problem = torch.randn(300, 6) + torch.eye(3, 6)[y], Problem(y, fold, 3)
    start, _ = problem.best_fit(x)
    fit = problem.fit(x, torch.full((6,), 8.0), start, 200)
    for index, kept in ((1, fold != 1), (FOLDS, fold >= 0)):
        expected = LogisticRegression(alpha=8, tol=1e-8).fit(x[kept], y[kept]).predict_proba(x)
        found = (x @ fit.weight[index].T + fit.bias[index]).softmax(1)
        np.testing.assert_allclose(found, expected, atol=2e-3)


def test_a_modality_of_noise_costs_little_and_an_informative_one_is_used():
    random = np.random.default_rng(0)
    y, dialogue = random.integers(4, size=9000), np.arange(9000) // 10
    split = np.select([dialogue < 150, dialogue < 200], ["train", "val"], "test")
    table = pd.DataFrame({"dialogue": dialogue, "speaker": "A", "label": y, "split": split})
    text, useful = random.normal(np.eye(4, 20)[y], size=(2, 9000, 20))

    def score(**further):
        corpus = eg.read_corpus(table, vectors={"text": text} | further)
        return eg.train(corpus, **NARROW, epochs=6).metrics["test"]["weighted_f1"]

    alone = score()
    assert score(audio=random.normal(size=(9000, 300))) > alone - 0.5
    assert score(audio=useful) > alone + 10


def test_few_labels_are_cross_validated_and_then_all_trained_on():
    table = toy_table(20)
    run = eg.train(table, config=QUICK, cross_validate=True)
    assert {split: len(names) for split, names in run.run.splits.items()} == {
        "train": 18,
        "val": 0,
        "test": 2,
    }
    metrics, best = run.metrics, run.history[run.metrics["best_epoch"] - 1]
    assert metrics["cross_validated"]
    assert metrics["val"]["utterances"] + metrics["test"]["utterances"] == len(table)
    assert metrics["val"]["weighted_f1"] == best["val_weighted_f1"] == 100
    assert not eg.train(toy_table(splits=True), config=QUICK, cross_validate=True).metrics[
        "cross_validated"
    ]


def test_cross_validation_does_not_score_what_it_trained_on():
    table = toy_table(30)
    table["text"] = [f"word{row} other{row}" for row in range(len(table))]
    metrics = eg.train(
        table, config=QUICK, cross_validate=True, extractors={"text": {"width": 512}}
    ).metrics
    assert max(metrics["val"]["accuracy"], metrics["baseline"]["val"]["accuracy"]) < 50


@pytest.mark.parametrize("model", ["mmgcn", "cmn"])
def test_every_run_reports_its_baseline_and_intervals(model):
    options = {"model_options": {}, "epochs": 1, "learning_rate": 1e-9}
    metrics = eg.train(toy_table(splits=True), model=model, **QUICK | options).metrics
    assert metrics["baseline"]["test"]["weighted_f1"] == 100
    assert (metrics["test"]["weighted_f1"] == 100) == (model == "mmgcn")  # which starts there
    assert metrics["baseline"]["test"]["weighted_f1_interval"][0] < 90


def test_roles_are_the_names_that_recur_in_training():
    table = toy_table(20, splits=True)
    table["speaker"] = table["speaker"].where(table["speaker"] == "A", "guest " + table["dialogue"])
    table.loc[(table["split"] == "test") & (table["speaker"] != "A"), "speaker"] = "Late"
    assert eg.training.prepare(table, QUICK).roles == ["A"]


def with_greeting(table, speaker):
    first = table.groupby("ticket_id", as_index=False).first()
    hello = first.assign(
        author_type=speaker, body="Hello!", label="", created_at="2026-01-01T00:00:00Z"
    )
    return pd.concat([hello, table], ignore_index=True)


@pytest.mark.parametrize("text", ["hashing", "default"])
def test_support_chats_do_not_depend_on_who_spoke_first(text, request):
    if text == "default":
        request.getfixturevalue("real_data")  # as for the other tests that download an encoder
    settings = NARROW | {"extractors": {"text": text}} if text == "hashing" else {}
    run, test = (
        eg.train(SUPPORT / "train.csv", columns=COLUMNS, **settings),
        pd.read_csv(SUPPORT / "test.csv"),
    )
    assert run.roles == ["agent", "customer"]
    labels = run.predict_table(test)["prediction"]
    for speaker in run.roles:
        greeted = run.predict_table(with_greeting(test, speaker))["prediction"][-len(test) :]
        assert np.mean(greeted.to_numpy() == labels.to_numpy()) > 0.9
    if text == "default":  # a bag of words is near chance on some classes
        # Over three seeds, since one of these 84 turns can be worth 2 points.
        runs = [run, *(eg.train(SUPPORT / "train.csv", columns=COLUMNS, seed=s) for s in (1, 2))]
        tables = [test, *(with_greeting(test, speaker) for speaker in run.roles)]
        plain, *greeted = np.mean([[r.evaluate(t)["macro_f1"] for t in tables] for r in runs], 0)
        assert greeted == pytest.approx([plain, plain], abs=3)

    def renamed(agent, customer):
        return run.predict(
            test.assign(author_type=test["author_type"].map({"agent": agent, "customer": customer}))
        )

    assert renamed("Ann", "Bo") == renamed("Zofia K.", "Ann")
    assert renamed("AGENT", "Customer") == run.predict(test)


@pytest.mark.parametrize(("dialogues", "seed"), [(5, 0), (5, 1), (12, 0), (12, 1)])
def test_a_handful_of_telling_turns_is_enough(dialogues, seed):
    table = toy_table(dialogues, seed)
    if dialogues > 5:
        table.loc[0, "label"] = "seen once"
    run = eg.train(table, extractors={"text": "hashing"}, epochs=1, **NARROW)
    assert [run.predict([{"text": f"it is {word}"}])[0]["label"] for word in WORDS.values()] == [
        *WORDS
    ]


def test_a_long_epoch_decays_the_weights_no_more_than_a_short_one():
    class Decay(Callback):
        def on_train_start(self, trainer, task):
            self.an_epoch = (
                trainer.optimizers[0].param_groups[0]["weight_decay"] * task.steps_an_epoch
            )

    for dialogues, steps in ((40, 24), (200, 64)):
        table = toy_table(dialogues, splits=True)
        eg.train(
            table, config=QUICK, batch_size=1, weight_decay=2, callbacks=[seen := Decay()], epochs=1
        )
        assert seen.an_epoch == pytest.approx(2 * steps)
