"""From a turn's probabilities to its label."""

from collections.abc import Sequence

import numpy as np

Numbers = Sequence[float] | np.ndarray | None

DECISION = ("offsets", "rewards", "costs")
"""What a run or an export records for `decide`."""


def shifted(probabilities: np.ndarray, offsets: Numbers) -> np.ndarray:
    """The probabilities once each class's offset is added to their logarithms."""
    weighted = probabilities * np.exp(0 if offsets is None else offsets)
    return weighted / weighted.sum(1, keepdims=True)


def decide(
    probabilities: np.ndarray, offsets: Numbers, rewards: Numbers, costs: Numbers
) -> np.ndarray:
    """The class that is expected to gain most: its reward if it is right, less its cost."""
    chances = shifted(probabilities, offsets)
    gains = chances if rewards is None else chances * rewards
    return (gains if costs is None else gains - costs).argmax(1)
