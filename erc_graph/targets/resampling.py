"""How far a score could move with other dialogues of the same kind."""

from collections.abc import Callable

import numpy as np

_Z = 1.959964
_VALUES_AT_ONCE = 2**22

Scores = dict[str, np.ndarray]


def resampled(score: Callable[[np.ndarray], Scores], tallies: np.ndarray, count: int) -> Scores:
    """The scores of `count` draws, with replacement, from `[dialogues, ...]` tallies."""
    size, random, parts = len(tallies), np.random.default_rng(0), []
    flat = tallies.reshape(size, -1).astype(np.float32 if tallies.dtype.kind == "i" else np.float64)
    step = max(_VALUES_AT_ONCE // max(flat.shape), 1)
    for done in range(0, count, step):
        drawn = random.integers(size, size=(min(step, count - done), size))
        times = np.stack([np.bincount(row, minlength=size) for row in drawn]).astype(flat.dtype)
        parts.append(score((times @ flat).reshape(-1, *tallies.shape[1:])))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def interval(score: float, others: np.ndarray, dialogues: int) -> np.ndarray:
    """The 95% interval of a score, from its `resampled` values."""
    return np.percentile(widened(score, others, dialogues), [2.5, 97.5])


def widened(score: float, others: np.ndarray, dialogues: int) -> np.ndarray:
    """Resampling is too sure of few dialogues, so its spread is widened as Student's t is."""
    from scipy.stats import t  # slow to import, and prediction needs none

    if dialogues < 2:
        return others
    factor = t.ppf(0.975, dialogues - 1) / _Z * (dialogues / (dialogues - 1)) ** 0.5
    return score + factor * (others - score)


def wilson(percent: float, turns: int) -> np.ndarray:
    """Wilson's 95% interval of a share of so many turns."""
    share, weight = min(percent / 100, 1), _Z**2 / turns
    margin = (weight * share * (1 - share) + weight**2 / 4) ** 0.5
    return 100 * (share + weight / 2 + np.array([-margin, margin])) / (1 + weight)
