import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import f1_score, precision_recall_curve

import erc_graph as eg
from erc_graph.targets import Classification
from erc_graph.targets.calibration import fit_offsets

TARGET = Classification(["neutral", "joy", "anger", "fear", "disgust"])
SHARES = np.array([0.6, 0.2, 0.1, 0.06, 0.04])


def drawn(count, seed=0, ease=1.0):
    """Labels, and the logits of their true posterior. `ease` says how far a class stands out."""
    random = np.random.default_rng(seed)
    y = random.choice(5, count, p=SHARES)
    return y, ease * random.normal(ease * np.eye(5)[y]) - np.square(ease) / 2 + np.log(SHARES)


def tuned(y, logits, monitor="weighted_f1", target=TARGET, **settings):
    return target.calibrated(y, logits, eg.Config(monitor=monitor, **settings))


def labels(target, logits):
    return target.decide(target.probabilities(logits))


@pytest.mark.parametrize("average", ["weighted", "macro"])
def test_they_raise_the_monitored_score_and_leave_probabilities_alone(average):
    val, (y, logits) = drawn(3000), drawn(17_000, 1)
    ours, plain = (tuned(*val, f"{average}_f1", tune_decisions=flag) for flag in (True, False))
    assert np.array_equal(ours.probabilities(logits), plain.probabilities(logits))
    np.testing.assert_allclose(ours.probabilities(logits), softmax(logits, 1), atol=0.05)
    assert np.array_equal(labels(plain, logits), logits.argmax(1))
    gain = np.diff([f1_score(y, labels(each, logits), average=average) for each in (plain, ours)])
    assert gain > 0.01


def test_one_emotion_is_named_from_half_of_the_best_f1():
    """Lipton et al. 2014, https://arxiv.org/abs/1402.1892."""
    random = np.random.default_rng(0)
    odds = random.normal(-2, 1.5, 100_000)
    y, logits = (random.random(len(odds)) < expit(odds)).astype(int), np.outer(odds, [0, 1])
    target = tuned(y, logits, "micro_f1_without_neutral", Classification(["neutral", "anger"]))
    precision, recall, _ = precision_recall_curve(y, odds)
    best = (2 * precision * recall / (precision + recall).clip(1e-9)).max()
    named = labels(target, logits)
    assert expit(odds[named == 1].min()) == pytest.approx(best / 2, abs=0.01)
    assert f1_score(y, named) == pytest.approx(best, abs=0.002)


@pytest.mark.parametrize("average", ["weighted", "macro"])
def test_no_power_of_the_frequencies_does_better_even_with_hindsight(average):
    ease = np.array([1.5, 2.5, 0.5, 2.5, 0.5])
    val, (y, logits) = drawn(3000, 0, ease), drawn(50_000, 1, ease)
    ours = f1_score(y, labels(tuned(*val, f"{average}_f1"), logits), average=average)
    for power in np.arange(0, 1.1, 0.1):
        assert ours > f1_score(y, (logits - power * np.log(SHARES)).argmax(1), average=average)


def test_the_leaning_of_class_weights_is_undone():
    y, logits = drawn(3000)
    offsets = fit_offsets(y, logits - np.log(SHARES))
    np.testing.assert_allclose(softmax(offsets), SHARES, atol=0.03)
    assert np.abs(fit_offsets(y, logits)).max() < 0.1


@pytest.mark.parametrize("monitor", TARGET.score_names[:2] + TARGET.score_names[3:])
@pytest.mark.parametrize("count", [1, 3, 40])
def test_few_turns_that_lack_a_class_overturn_no_clear_answer(monitor, count):
    y = np.arange(count) % 3
    target = tuned(y, 8 * np.eye(5)[y], monitor)
    assert target.is_sound()
    assert labels(target, 8 * np.eye(5)).tolist() == [0, 1, 2, 3, 4]
