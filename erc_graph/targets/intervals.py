"""How far a score could move with other dialogues of the same kind."""

import numpy as np

RESAMPLES = 1000
_Z = 1.959964


def from_counts(
    right: np.ndarray, predicted: np.ndarray, true: np.ndarray
) -> dict[str, np.ndarray]:
    """Scores from counts `[..., classes]`. Macro F1 skips a class that never occurs."""
    f1, total = 200 * right / np.maximum(predicted + true, 1), true.sum(-1)
    return {
        "weighted_f1": (f1 * true).sum(-1) / total,
        "macro_f1": f1.sum(-1) / (predicted + true > 0).sum(-1),
        "accuracy": 100 * right.sum(-1) / total,
    }


def class_counts(
    y: np.ndarray, predicted: np.ndarray, width: int, group: np.ndarray | int = 0
) -> np.ndarray:
    """The arguments of `from_counts` for each group of turns, as `[3, groups, classes]`."""
    size, start = (np.max(group) + 1) * width, group * width
    cells = (start + y)[y == predicted], start + predicted, start + y
    return np.stack([np.bincount(each, minlength=size) for each in cells]).reshape(3, -1, width)


def intervals(
    y: np.ndarray, predicted: np.ndarray, dialogue: np.ndarray, width: int
) -> dict[str, list[float]]:
    """The 95% interval of each score, by resampling whole dialogues.

    Resampling is too sure of few dialogues, and certain of a perfect score. So the interval is
    widened as Student's t is, and always covers Wilson's for that many turns.
    """
    from scipy.stats import t

    counts = class_counts(y, predicted, width, np.unique(dialogue, return_inverse=True)[1])
    size, random, counts = counts.shape[1], np.random.default_rng(0), counts.astype(np.float32)
    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
    )
    resampled = from_counts(*np.stack([draw.astype(np.float32) @ counts for draw in draws], 1))
    widening = t.ppf(0.975, size - 1) / _Z * (size / (size - 1)) ** 0.5 if size > 1 else 1
    found = {}
    for name, score in from_counts(*counts.sum(1)).items():
        ends = score + widening * (np.percentile(resampled[name], [2.5, 97.5]) - score)
        ends = np.concatenate([ends, _wilson(float(score), len(y)), [score]]).clip(0, 100)
        found[f"{name}_interval"] = [float(ends.min()), float(ends.max())]
    return found


def _wilson(score: float, turns: int) -> np.ndarray:
    share, weight = min(score / 100, 1), _Z**2 / turns
    margin = (weight * share * (1 - share) + weight**2 / 4) ** 0.5
    return 100 * (share + weight / 2 + np.array([-margin, margin])) / (1 + weight)
