"""One label a turn, out of a fixed set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from erc_graph.config import Config
from erc_graph.constants import UNLABELLED
from erc_graph.emotions import neutral_classes
from erc_graph.portable.decisions import decide, shifted
from erc_graph.targets.calibration import fit_offsets, fit_temperature
from erc_graph.targets.categories import Categories, log_odds, micro_f1
from erc_graph.targets.decisions import rewards_and_costs
from erc_graph.targets.loss import FocalLoss, inverse_frequencies


@dataclass(frozen=True)
class Classification(Categories):
    """`y` is a class's number.

    Attributes:
        offsets: Added to the log-probabilities to choose a label, and to nothing else.
        rewards: What a right answer of each class is worth; by default all the same.
        costs: What an answer of each class costs, right or wrong; by default nothing.
    """

    offsets: list[float] | None = None
    rewards: list[float] | None = None
    costs: list[float] | None = None

    task = "classification"
    score_names = ("weighted_f1", "macro_f1", "accuracy", "micro_f1_without_neutral")

    def encode(self, labels: Sequence[str] | pd.Series) -> np.ndarray:
        y = pd.Index(self.names).get_indexer(labels).astype(np.int64)
        return np.where(y < 0, UNLABELLED, y)

    def is_labelled(self, y: np.ndarray) -> np.ndarray:
        return y != UNLABELLED

    def unlearnt(self, trained: np.ndarray, y: np.ndarray) -> list[str]:
        return self.texts(np.setdiff1d(y, trained))

    def loss(self, config: Config, y: np.ndarray) -> FocalLoss:
        weight = inverse_frequencies(torch.from_numpy(y), self.width)
        return FocalLoss(config.focal_gamma, weight if config.class_weights else None)

    def calibrated(self, y: np.ndarray, logits: np.ndarray, config: Config) -> Self:
        """F1 pays for naming a rare or a hard class before it is the likeliest."""
        plain = type(self)(self.names, fit_temperature(y, logits))
        if not config.tune_decisions:
            return plain
        offsets = fit_offsets(y, logits / plain.temperature)
        rewards, costs = rewards_and_costs(
            shifted(plain.probabilities(logits), offsets),
            lambda tallies: self.from_tallies(tallies)[config.monitor],
        )
        return replace(
            plain, offsets=offsets.tolist(), rewards=rewards.tolist(), costs=costs.tolist()
        )

    def blended(self, earlier: Self, share: float) -> Self:
        return replace(
            super().blended(earlier, share),
            offsets=self._between(earlier.offsets, self.offsets, share, 0.0),
            rewards=self._between(earlier.rewards, self.rewards, share, 1.0),
            costs=self._between(earlier.costs, self.costs, share, 0.0),
        )

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return decide(probabilities, self.offsets, self.rewards, self.costs)

    def texts(self, y: np.ndarray) -> list[str]:
        return [self.names[index] for index in y]

    def evidence(self, probabilities: np.ndarray, output: int) -> np.ndarray:
        # The other classes are summed, since 1 - p rounds to zero for a confident prediction.
        return log_odds(probabilities[..., output], np.delete(probabilities, output, -1).sum(-1))

    def tallies(self, y: np.ndarray, predicted: np.ndarray, group: np.ndarray) -> np.ndarray:
        size, start = (group.max() + 1) * self.width, group * self.width
        cells = (start + y)[y == predicted], start + predicted, start + y
        counts = [np.bincount(each, minlength=size).reshape(-1, self.width) for each in cells]
        return np.stack(counts, 1)

    def from_tallies(self, tallies: np.ndarray) -> dict[str, np.ndarray]:
        scores = super().from_tallies(tallies) | {"accuracy": micro_f1(tallies)}
        if 0 < len(neutral := neutral_classes(self.names)) < self.width:
            scores["micro_f1_without_neutral"] = micro_f1(np.delete(tallies, neutral, -1))
        return scores

    def _details(self, y: np.ndarray, predicted: np.ndarray, totals: np.ndarray) -> dict[str, Any]:
        """The confusion matrix has a row for each true class."""
        matrix = np.bincount(y * self.width + predicted, minlength=self.width**2)
        confusion = matrix.reshape(self.width, -1).tolist()
        return super()._details(y, predicted, totals) | {"confusion_matrix": confusion}
