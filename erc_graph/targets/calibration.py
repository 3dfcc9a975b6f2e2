"""Temperature scaling (Guo et al. 2017, https://arxiv.org/abs/1706.04599), offsets, a measure."""

import numpy as np
from scipy.special import log_softmax, softmax

BINS = 15
_LOG_BOUNDS = (-3.0, 3.0)
_LEANING_PENALTY, _OWN_PENALTY = 10.0, 300.0


def fit_temperature(y: np.ndarray, logits: np.ndarray) -> float:
    """The divisor of `logits` that gives the labels their highest likelihood.

    One imagined turn of no known class keeps a few right answers from implying certainty.
    """
    from scipy.optimize import minimize_scalar  # slow to import, and prediction needs none

    def loss(log_temperature: float) -> float:
        log_p = log_softmax(logits.astype(np.float64) / np.exp(log_temperature), axis=1)
        return -(log_p[np.arange(len(y)), y].sum() + log_p.mean())

    return float(np.exp(minimize_scalar(loss, bounds=_LOG_BOUNDS, method="bounded").x))


def fit_offsets(y: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """What to add to each class's logit for the labels to be likeliest.

    A leaning towards rare classes, as class weights cause, is one number, and is found from few
    turns. Each class's own offset is held near zero.
    """
    from scipy.optimize import minimize

    counts = np.bincount(y, minlength=logits.shape[1])
    commonness = np.log(counts + 1) - np.log(counts + 1).mean()
    directions = np.vstack([commonness, np.eye(len(counts))])
    penalty = np.array([_LEANING_PENALTY] + [_OWN_PENALTY] * len(counts))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(logits + weights @ directions, axis=1)
        slope = directions @ (np.exp(log_p).sum(0) - counts) + penalty * weights
        return penalty @ weights**2 / 2 - log_p[np.arange(len(y)), y].sum(), slope

    return minimize(loss, np.zeros(len(penalty)), jac=True, method="L-BFGS-B").x @ directions


def calibration_error(y: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean gap between confidence and accuracy over equal bins of confidence, from 0 to 100."""
    confidence = probabilities.max(1)
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    gaps = np.bincount(bins, confidence - (probabilities.argmax(1) == y))
    return 100 * float(np.abs(gaps).sum() / len(y))


def errors_before_and_after(
    y: np.ndarray, logits: np.ndarray, temperature: float
) -> dict[str, float]:
    return {
        "before": calibration_error(y, softmax(logits, axis=1)),
        "after": calibration_error(y, softmax(logits / temperature, axis=1)),
    }
