"""A run's answers on labelled turns, with what it takes to score them honestly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from erc_graph.constants import SPLITS
from erc_graph.data.splits import TRAIN
from erc_graph.targets import Target


@dataclass(frozen=True)
class Answers:
    """An array with an entry for each turn.

    Attributes:
        rows: Its row in the corpus.
        dialogue: The number of its dialogue.
        group: That of the dialogue's group of copies, which is resampled as one.
        earliest: The number of the first split that held one of that group.
    """

    rows: np.ndarray
    y: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    dialogue: np.ndarray
    group: np.ndarray
    earliest: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Those of several folds, in the order of the rows."""
        columns = [*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))]
        order = np.argsort(columns[0], kind="stable")
        return cls(*(column[order] for column in columns))

    def scores(self, target: Target, split: str) -> dict[str, Any]:
        """The target's scores, and any `overlap` with an earlier split than this."""
        scored = self.y, self.predicted, self.group
        scores, met = target.scores(*scored), is_earlier(self.earliest, split)
        if met.any():
            scores["overlap"] = {
                "dialogues": len(np.unique(self.dialogue[met])),
                "in_train": len(np.unique(self.dialogue[met & (self.earliest == TRAIN)])),
                "utterances": int(met.sum()),
                "scores_without": None if met.all() else target.scores(*(c[~met] for c in scored)),
            }
        return scores


def is_earlier(earliest: np.ndarray, split: str) -> np.ndarray:
    return earliest < SPLITS.index(split if split in SPLITS else "test")
