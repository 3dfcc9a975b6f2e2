"""Any number of labels a turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from erc_graph.config import Config
from erc_graph.constants import NO_LABELS, PARTS
from erc_graph.targets.base import sums_by_group
from erc_graph.targets.calibration import fit_temperature
from erc_graph.targets.categories import Categories, log_odds, micro_f1
from erc_graph.targets.loss import LikelihoodLoss

# As many imagined turns with the label pull its threshold to that of all labels together.
_IMAGINED = 10


@dataclass(frozen=True)
class MultiLabel(Categories):
    """`y` is a row of 0 and 1, or of NaN. Accuracy counts the turns whose every label is right.

    Attributes:
        thresholds: The probability from which each label is given; by default a half.
        at_least_one: Give the label nearest to its threshold if none passes, as every training
            turn had one.
    """

    thresholds: list[float] | None = None
    at_least_one: bool = False

    task = "multilabel"
    score_names = ("macro_f1", "micro_f1", "accuracy", "weighted_f1")

    def encode(self, labels: Sequence[str] | pd.Series) -> np.ndarray:
        codes, distinct = pd.factorize(np.asarray(labels, object))
        rows = [
            np.isin(self.names, text.split(PARTS)) if text else [np.nan] * self.width
            for text in distinct
        ]
        return np.array(rows, np.float32).reshape(-1, self.width)[codes]

    def fitted(self, y: np.ndarray) -> Self:
        return replace(self, at_least_one=bool(y[self.is_labelled(y)].any(1).all()))

    def unlearnt(self, trained: np.ndarray, y: np.ndarray) -> list[str]:
        return list(compress(self.names, (y == 1).any(0) & ~(trained == 1).any(0)))

    def loss(self, config: Config, y: np.ndarray) -> LikelihoodLoss:
        rarity = 1 / torch.from_numpy(y == 1).sum(0).clamp(min=1)
        weight = rarity / rarity.mean() if config.class_weights else None
        return LikelihoodLoss(self.likelihood, config.focal_gamma, weight)

    def calibrated(self, y: np.ndarray, logits: np.ndarray, config: Config) -> Self:
        """For calibrated probabilities, F1 is highest at a threshold of half that F1.

        The height of its peak is far steadier than the place.
        """
        temperature = fit_temperature(*self._as_choices(y, logits))
        plain = replace(self, temperature=temperature, thresholds=None)
        if not config.tune_decisions or not y.any():
            return plain
        together = _highest_f1(y.reshape(-1, 1), logits.reshape(-1, 1))
        own = y.sum(0) / (y.sum(0) + _IMAGINED) * (config.monitor != "micro_f1")
        peaks = together + own * (_highest_f1(y, logits) - together)
        return replace(plain, thresholds=(peaks / 2).tolist())

    def blended(self, earlier: Self, share: float) -> Self:
        thresholds = self._between(earlier.thresholds, self.thresholds, share, 0.5)
        return replace(super().blended(earlier, share), thresholds=thresholds)

    def _as_choices(self, y: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y.ravel().astype(np.int64), np.stack([0 * logits.ravel(), logits.ravel()], 1)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        nearness = probabilities / np.asarray(self.thresholds or 0.5)
        given = nearness >= 1
        given[np.arange(len(given)), nearness.argmax(1)] |= self.at_least_one
        return given.astype(np.float32)

    def texts(self, y: np.ndarray) -> list[str]:
        return [PARTS.join(compress(self.names, row)) or NO_LABELS for row in y.tolist()]

    def _answers(self, probabilities: np.ndarray) -> list[Any]:
        return [list(compress(self.names, row)) for row in self.decide(probabilities).tolist()]

    def evidence(self, probabilities: np.ndarray, output: int) -> np.ndarray:
        own = probabilities[..., output]
        return log_odds(own, np.maximum(1 - own, np.finfo(np.float32).epsneg))

    def tallies(self, y: np.ndarray, predicted: np.ndarray, group: np.ndarray) -> np.ndarray:
        """After the usual three, the turns that are wholly right, and all turns."""
        exact = (y == predicted).all(1, keepdims=True)
        kinds = np.broadcast_arrays(y * predicted, predicted, y, exact, 1)
        return sums_by_group(np.stack(kinds, 1).astype(np.int32), group)

    def from_tallies(self, tallies: np.ndarray) -> dict[str, np.ndarray]:
        accuracy = 100 * tallies[..., 3, 0] / tallies[..., 4, 0]
        return super().from_tallies(tallies) | {"micro_f1": micro_f1(tallies), "accuracy": accuracy}


def _highest_f1(y: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """For each column, the best F1 over all thresholds, from 0 to 1."""
    hits = np.take_along_axis(y, np.argsort(-logits, 0, kind="stable"), 0).cumsum(0, np.float64)
    return (2 * hits / (np.arange(1, len(y) + 1)[:, None] + hits[-1])).max(0)
