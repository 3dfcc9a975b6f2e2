from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import erc_graph as eg
from erc_graph.data.prior import Prior
from erc_graph.data.scaling import Scaler
from erc_graph.emotions import USUAL_SEVEN
from erc_graph.training.linear import linear_fit, with_folds

WIDTH = 200


@pytest.fixture
def prior():
    random = np.random.default_rng(0)
    scaler = Scaler(np.zeros(WIDTH, np.float32), np.ones(WIDTH, np.float32))
    weight, bias = random.normal(0, 0.15, (7, WIDTH)), random.normal(size=7)
    return Prior(scaler, weight.astype(np.float32), bias.astype(np.float32))


def test_on_another_scale_it_gives_the_same_logits(prior):
    x = np.random.default_rng(1).uniform(0, 3, (50, WIDTH))
    moved = prior.on_scale_of(Scaler.fit(x, np.arange(50)))
    before, after = (each.scaler(x) @ each.weight.T + each.bias for each in (prior, moved))
    np.testing.assert_allclose(after, before, atol=1e-4)


def test_a_fit_to_stretched_features_is_one_beside_its_logits(prior):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(80, WIDTH)), random.integers(3, size=80)
    beside = np.hstack([x, 3 * x @ (prior.weight - prior.weight.mean(0)).T])
    found, expected = (
        LogisticRegression(alpha=100, tol=1e-10).fit(each, y).predict_proba(each)
        for each in (x @ prior.stretch(3), beside)
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


def accuracies(prior, names, truth, monkeypatch):
    """Of a fit to 100 labels that `truth` gives: without the prior, and with it."""
    x = np.random.default_rng(1).normal(size=(3100, WIDTH)).astype(np.float32)
    y, dialogue = (x @ truth.T).argmax(1), np.arange(len(x)) // 5
    split = np.select([dialogue < 20, dialogue < 22], ["train", "val"], "test")
    table = pd.DataFrame({"dialogue": dialogue, "label": np.take(names, y), "split": split})
    corpus = eg.read_corpus(table.assign(speaker="A"), vectors={"text": x})
    data, found = with_folds(eg.training.prepare(corpus, label_names=names)), []
    for given in (None, prior):
        monkeypatch.setattr(Prior, "read", lambda source, given=given: given)
        fit = linear_fit(replace(data, linear_fits={}))
        logits = data.scalers["text"](x) @ fit.weight[-1].numpy().T + fit.bias[-1].numpy()
        chosen = np.take(data.target.names, logits.argmax(1))
        found.append(100 * np.mean((chosen == table["label"])[110:]))
    return found


@pytest.mark.parametrize(
    "names",
    [["joy", "anger", "sadness"], ["a", "b", "c"], ["anger", "sadness", "joy"]],
    ids=["its names", "other names", "misleading names"],
)
def test_few_labels_gain_by_it_whatever_they_are_called(prior, names, monkeypatch):
    truth = prior.weight[[*map(USUAL_SEVEN.index, ["joy", "anger", "sadness"])]]
    plain, leaning = accuracies(prior, names, truth, monkeypatch)
    assert leaning > plain + 15


def test_labels_that_it_knows_nothing_of_lose_little(prior, monkeypatch):
    truth = np.random.default_rng(2).normal(size=(3, WIDTH))
    plain, leaning = accuracies(prior, ["joy", "anger", "sadness"], truth, monkeypatch)
    assert leaning > plain - 5
