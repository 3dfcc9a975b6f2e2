"""Scores that say how much of what they score was met in training."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from erc_graph.data.answers import Answers, is_earlier
from erc_graph.targets import Target


@dataclass(frozen=True)
class Exposure:
    """How far each dialogue of a corpus took part in a run.

    Attributes:
        groups: The corpus's grouping of copies and parts.
        earliest: The number of the first split that held one of its group, or `NO_SPLIT`.
    """

    groups: np.ndarray
    earliest: np.ndarray

    def overlaps(self, split: str) -> np.ndarray:
        """Whether a dialogue, if scored as this split, is also in an earlier one."""
        return is_earlier(self.earliest, split)

    def answers(
        self,
        target: Target,
        y: np.ndarray,
        probabilities: np.ndarray,
        dialogue: np.ndarray,
        rows: np.ndarray,
    ) -> Answers:
        """The target's decisions on some labelled turns."""
        met = self.groups[dialogue], self.earliest[dialogue]
        return Answers(rows, y, target.decide(probabilities), probabilities, dialogue, *met)


def describe_overlap(target: Target, overlap: dict[str, Any]) -> str:
    """A clause that follows the name of a split."""
    rest, earlier = overlap["scores_without"], overlap["dialogues"] - overlap["in_train"]
    return (
        f"{overlap['dialogues']} dialogues are also in the training data, as copies or in part"
        + (f" ({earlier} of them only in val)" if earlier else "")
        + (f"; without them, {target.summary(rest)}" if rest else "; no other is left to score")
    )
