"""What it is worth to name each class, for a score such as F1 that is no mean over turns."""

from collections.abc import Callable

import numpy as np

from erc_graph.portable.decisions import decide

_ROUNDS = 20
_NUDGE = 1e-3
# Each class is imagined to have been found once, missed once and named wrongly once. Without that,
# macro F1 would pay to name a class that hardly exists on the faintest of hints.
_IMAGINED = np.array([[1.0], [2.0], [2.0]])


def rewards_and_costs(
    probabilities: np.ndarray, score: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """What the score gains by one more right answer of each class, and loses by one more answer.

    Both depend on the answers, so they are found in turn with them, by Frank-Wolfe. Answers count
    as right by their probability, and not by labels, whose noise a rule would learn by heart.

    Args:
        probabilities: `[turns, classes]`, calibrated.
        score: From `[..., 3, classes]` counts of right, predicted and true turns, to `[...]`.
    """
    turns, width = probabilities.shape
    nudges = _NUDGE * np.eye(2 * width, 3 * width).reshape(-1, 3, width)
    rewards, costs, true = np.ones(width), np.zeros(width), probabilities.sum(0)
    tallies = np.zeros((3, width))
    for step in range(_ROUNDS):
        chosen = decide(probabilities, None, rewards, costs)
        right = np.bincount(chosen, probabilities[np.arange(turns), chosen], width)
        latest = np.stack([right, np.bincount(chosen, minlength=width), true]) + _IMAGINED
        tallies += 2 / (step + 2) * (latest - tallies)
        slopes = (score(tallies + nudges) - score(tallies)).reshape(2, width)
        rewards, costs = slopes * [[1], [-1]] / slopes[0].mean()
    return rewards, costs
