import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from erc_graph.targets import Classification

TARGET = Classification(list("abcde"))


def scores(y, predicted, dialogue):
    return TARGET.scores(y, predicted, dialogue)


@pytest.mark.parametrize("seed", range(10))
def test_f1_is_scikit_learns(seed):
    y, predicted = np.random.default_rng(seed).integers(4, size=(2, 3 + 5 * seed))
    found = scores(y, predicted, np.arange(len(y)) // 4)
    for average in ("weighted", "macro"):
        assert found[f"{average}_f1"] == pytest.approx(
            100 * f1_score(y, predicted, average=average)
        )
        low, high = found[f"{average}_f1_interval"]
        assert (
            0 <= low <= found[f"{average}_f1"] + 1e-3
            and found[f"{average}_f1"] - 1e-3 <= high <= 100
        )


def test_micro_f1_without_neutral_is_scikit_learns():
    y, predicted = np.random.default_rng(0).integers(4, size=(2, 200))
    found = Classification(["joy", "No emotion", "fear", "x"]).scores(y, predicted, y * 0)
    expected = 100 * f1_score(y, predicted, labels=[0, 2, 3], average="micro")
    assert found["micro_f1_without_neutral"] == pytest.approx(expected)
    assert "micro_f1_without_neutral" not in scores(y, predicted, y * 0)


def test_the_interval_is_scipys_bootstrap_over_dialogues():
    random = np.random.default_rng(0)
    y = random.integers(5, size=(120, 20))
    right = random.random(y.shape) < random.choice([0.3, 0.9], (120, 1))  # errors come in dialogues
    predicted = np.where(right, y, (y + 1) % 5)

    def f1(chosen):
        return 100 * f1_score(y[chosen].ravel(), predicted[chosen].ravel(), average="weighted")

    expected = stats.bootstrap(
        (np.arange(120),), f1, n_resamples=600, method="percentile", rng=random
    )
    found = scores(y.ravel(), predicted.ravel(), np.arange(120).repeat(20))["weighted_f1_interval"]
    assert found == pytest.approx(expected.confidence_interval, abs=0.9)
    assert found[1] - found[0] > 9  # independent turns would give 4


@pytest.mark.parametrize("dialogues", [1, 2])
def test_a_perfect_score_on_sixteen_turns_looks_like_what_it_is(dialogues):
    y = np.arange(16) % 3
    wilson = stats.binomtest(16, 16).proportion_ci(method="wilson")
    found = scores(y, y, np.arange(16) % dialogues)["weighted_f1_interval"]
    assert found == pytest.approx([100 * wilson.low, 100], abs=1e-3)
