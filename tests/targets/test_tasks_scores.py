"""The scores and losses of several labels and of ratings, against other libraries'."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, f1_score, mean_absolute_error
from torchmetrics.functional import concordance_corrcoef

import erc_graph as eg
from erc_graph.nn import likelihood
from erc_graph.nn.direct import LinearFit
from erc_graph.targets import MultiLabel, Regression
from erc_graph.training.linear import FOLDS, Problem

CONFIG = eg.Config(task="multilabel", monitor="macro_f1")


@pytest.mark.parametrize("seed", range(5))
def test_multilabel_scores_are_scikit_learns(seed):
    y, predicted = (np.random.default_rng(seed).random((2, 60, 4)) < 0.3).astype(np.float32)
    found = MultiLabel([*"abcd"]).scores(y, predicted, np.arange(60) % 7)
    for average in ("macro", "micro", "weighted"):
        assert found[f"{average}_f1"] == pytest.approx(
            100 * f1_score(y, predicted, average=average)
        )
    assert found["accuracy"] == pytest.approx(100 * accuracy_score(y, predicted))
    assert [*found["per_class_f1"].values()] == pytest.approx(
        100 * f1_score(y, predicted, average=None)
    )


@pytest.mark.parametrize("offset", [0, 3, 1e4])
def test_regression_scores_are_scipys_and_torchmetrics(offset):
    random = np.random.default_rng(0)
    y = offset + random.normal(size=(80, 2))
    predicted = offset + 0.6 * (y - offset) + random.normal(0.3, 0.5, y.shape)
    y[random.random(80) < 0.2, 1] = np.nan
    found = Regression(["v", "a"]).fitted(y).scores(y, predicted, np.arange(80) // 5)
    for name, a, b in zip("va", y.T, predicted.T, strict=True):
        a, b = a[~np.isnan(a)], b[~np.isnan(a)]
        assert found["per_dimension_mae"][name] == pytest.approx(mean_absolute_error(a, b))
        assert found["per_dimension_pearson"][name] == pytest.approx(stats.pearsonr(a, b)[0])
        lin = 2 * np.cov(a, b, ddof=0)[0, 1] / (a.var() + b.var() + (a.mean() - b.mean()) ** 2)
        assert found["per_dimension_concordance"][name] == pytest.approx(lin)
        assert lin == pytest.approx(concordance_corrcoef(*map(torch.tensor, (b, a))), abs=0.002)
    assert found["mae"] == pytest.approx(np.mean([*found["per_dimension_mae"].values()]))
    low, high = found["pearson_interval"]
    assert 0.5 < low < found["pearson"] < high < 0.95


def test_a_constant_answer_correlates_with_nothing():
    y = np.arange(6.0)[:, None]
    found = Regression(["v"]).fitted(y).scores(y, 0 * y + 0.1, np.zeros(6, int))
    assert (found["pearson"], found["concordance"]) == (0, 0)
    assert np.ptp(found["mae_interval"]) > 1


def test_timid_ratings_are_stretched_and_kept_in_range():
    y = np.random.default_rng(0).uniform(1, 5, (2000, 1))
    target = Regression(["v"]).fitted(y)
    logits = target.scaled(torch.tensor(y)).numpy() / 2
    target = target.calibrated(y, logits, eg.Config())
    np.testing.assert_allclose(target.probabilities(logits), y, atol=0.02)
    assert np.ptp(target.probabilities(9 * logits)) <= 4


def test_thresholds_raise_f1_and_probabilities_are_calibrated():
    random = np.random.default_rng(0)
    logits = random.normal([-1, -2.5, -4], 1.2, (20_000, 3))
    y = (random.random(logits.shape) < expit(logits)).astype(np.float32)
    plain = MultiLabel([*"abc"])
    tuned = plain.calibrated(y[:4000], 2 * logits[:4000], CONFIG)
    found = tuned.probabilities(2 * logits)
    np.testing.assert_allclose(found, expit(logits), atol=0.02)
    best = np.mean(
        [
            max(f1_score(a, b > t) for t in np.arange(1, 25) / 50)
            for a, b in zip(y.T, found.T, strict=True)
        ]
    )
    assert tuned.headlines(y, found)["macro_f1"] == pytest.approx(100 * best, abs=0.7)
    assert plain.headlines(y, found)["macro_f1"] < 100 * best - 10


def test_a_turn_may_get_no_label_only_if_one_in_training_had_none():
    low = np.array([[0.1, 0.3]])
    always, sometimes = (MultiLabel([*"ab"]).fitted(np.array([[1.0, 0], [0, k]])) for k in (1, 0))
    assert (always.labels(low), sometimes.labels(low)) == (["b"], ["none"])


def test_losses_are_pytorchs_over_what_is_known():
    logits, y = torch.randn(5, 3), torch.randint(2, (5, 3)).float()
    y[0] = torch.nan
    expected = 3 * F.binary_cross_entropy_with_logits(logits[1:], y[1:])
    torch.testing.assert_close(MultiLabel([*"abc"]).loss(CONFIG, y.numpy())(logits, y), expected)
    y[1, 2] = torch.nan
    expected = (logits - y).square().nansum() / 2 / 4
    torch.testing.assert_close(Regression([*"abc"]).loss(CONFIG, y.numpy())(logits, y), expected)


@pytest.mark.parametrize("task", ["multilabel", "regression"])
def test_the_linear_fit_is_scikit_learns(task):
    x = torch.randn(400, 5)
    y = x[:, :2] + torch.randn(400, 2) + 0.5
    y = (y > 0).float() if task == "multilabel" else y
    y[:50, 1] = torch.nan
    problem = Problem(y, torch.arange(400) % FOLDS, 2, None, likelihood(task))
    start = LinearFit(torch.zeros(FOLDS + 1, 2, 5), problem.prior)
    weight = problem.fit(x, torch.full((5,), 20.0), start, 100).weight[-1]
    stock = LogisticRegression(alpha=20) if task == "multilabel" else Ridge(20)
    for column, first in enumerate([0, 50]):
        expected = stock.fit(x[first:].numpy(), y[first:, column].numpy()).coef_.ravel()
        np.testing.assert_allclose(weight[column], expected, atol=3e-3)
