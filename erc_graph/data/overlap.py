"""Scores that say how much of what they score was met in training."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from erc_graph.constants import SPLITS
from erc_graph.data.splits import TRAIN
from erc_graph.targets import Classification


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
        return self.earliest < SPLITS.index(split if split in SPLITS else "test")

    def scores(self, target: Classification, split: str, *turns: np.ndarray) -> dict[str, Any]:
        """The scores of some turns' `y`, `probabilities` and `dialogue`, and any `overlap`."""
        y, probabilities, dialogue = turns
        scored = y, probabilities, self.groups[dialogue]  # copies are resampled as one
        scores, met = target.scores(*scored), self.overlaps(split)[dialogue]
        if met.any():
            scores["overlap"] = {
                "dialogues": len(found := np.unique(dialogue[met])),
                "in_train": int((self.earliest[found] == TRAIN).sum()),
                "utterances": int(met.sum()),
                "scores_without": None if met.all() else target.scores(*(c[~met] for c in scored)),
            }
        return scores


def describe_overlap(target: Classification, overlap: dict[str, Any]) -> str:
    """A clause that follows the name of a split."""
    rest, earlier = overlap["scores_without"], overlap["dialogues"] - overlap["in_train"]
    return (
        f"{overlap['dialogues']} dialogues are also in the training data, as copies or in part"
        + (f" ({earlier} of them only in val)" if earlier else "")
        + (f"; without them, {target.summary(rest)}" if rest else "; no other is left to score")
    )
