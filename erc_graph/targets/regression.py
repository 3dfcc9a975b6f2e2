"""Ratings, such as valence and arousal."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from erc_graph.config import Config
from erc_graph.constants import PARTS
from erc_graph.errors import InputError
from erc_graph.targets.base import Prediction, Target, sums_by_group

_IMAGINED, _SLOPES = 10, (0.0, 5.0)


@dataclass(frozen=True)
class Regression(Target):
    """`y` is a row of ratings, with NaN for any that is unknown. A score is a mean over dimensions.

    Attributes:
        mean: Of each dimension in training. Models work on standardised ratings.
        deviation: Likewise.
        lowest: The least rating in training. No prediction is lower.
        highest: The greatest, likewise.
        slopes: Multiply the outputs, which weight decay leaves too near the mean.
    """

    mean: list[float] = field(default_factory=list)
    deviation: list[float] = field(default_factory=list)
    lowest: list[float] = field(default_factory=list)
    highest: list[float] = field(default_factory=list)
    slopes: list[float] | None = None

    task = "regression"
    score_names = ("concordance", "pearson", "mae")
    digits = 3

    def encode(self, labels: Sequence[str] | pd.Series) -> np.ndarray:
        rows = [text.split(PARTS) if text else ["nan"] * self.width for text in labels]
        return np.array(rows, np.float32).reshape(-1, self.width)

    def fitted(self, y: np.ndarray) -> Self:
        ratings = pd.DataFrame(y.astype(np.float64), columns=self.names)
        if flat := ratings.columns[ratings.nunique() < 2].tolist():
            raise InputError(
                f"{flat[0]} does not vary in the training split, so it cannot be learnt"
            )
        found = ratings.mean(), ratings.std(ddof=0), ratings.min(), ratings.max()
        return type(self)(self.names, *(values.tolist() for values in found))

    def scaled(self, y: Tensor) -> Tensor:
        return (y - y.new_tensor(self.mean)) / y.new_tensor(self.deviation)

    def calibrated(self, y: np.ndarray, logits: np.ndarray, config: Config) -> Self:
        """Each slope is that of least squares, drawn towards 1 where turns are few."""
        known = ~np.isnan(y)
        wanted, given = np.nan_to_num((y - self.mean) / self.deviation), logits * known
        slopes = (wanted * given).sum(0) / np.maximum(np.square(given).sum(0), 1e-12)
        trust = known.sum(0) / (known.sum(0) + _IMAGINED)
        return replace(self, slopes=(1 + trust * (slopes.clip(*_SLOPES) - 1)).tolist())

    def blended(self, earlier: Self, share: float) -> Self:
        return replace(self, slopes=self._between(earlier.slopes, self.slopes, share, 1.0))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        ratings = logits * np.multiply(self.deviation, self.slopes or 1) + self.mean
        return ratings.clip(self.lowest, self.highest).astype(np.float32)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities

    def texts(self, y: np.ndarray) -> list[str]:
        return [PARTS.join(f"{value:.4g}" for value in row) for row in y.tolist()]

    def predictions(self, probabilities: np.ndarray) -> list[Prediction]:
        return [
            Prediction(
                label=row if self.width > 1 else row[0],
                values=dict(zip(self.names, row, strict=True)),
            )
            for row in probabilities.tolist()
        ]

    def evidence(self, probabilities: np.ndarray, output: int) -> np.ndarray:
        return probabilities[..., output] / self.deviation[output]

    def tallies(self, y: np.ndarray, predicted: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Moments about the training mean, which keeps the variances exact."""
        known = ~np.isnan(y)
        a, b = (np.where(known, each - np.array(self.mean), 0) for each in (y, predicted))
        return sums_by_group(np.stack([known, a, b, a * a, b * b, a * b, abs(a - b)], 1), group)

    def from_tallies(self, tallies: np.ndarray) -> dict[str, np.ndarray]:
        rated = tallies[..., 0, :] > 0
        return {
            name: (values * rated).sum(-1) / rated.sum(-1)
            for name, values in _by_dimension(tallies).items()
        }

    def scores(self, y: np.ndarray, predicted: np.ndarray, dialogue: np.ndarray) -> dict[str, Any]:
        """One dialogue alone would give an interval of no width, so its turns are resampled."""
        return super().scores(y, predicted, dialogue if np.ptp(dialogue) else np.arange(len(y)))

    def _bounded(self, name: str, ends: np.ndarray, score: float, turns: int) -> list[float]:
        ends = np.append(ends, score).clip(*((0, np.inf) if name == "mae" else (-1, 1)))
        return [float(ends.min()), float(ends.max())]

    def _details(self, y: np.ndarray, predicted: np.ndarray, totals: np.ndarray) -> dict[str, Any]:
        return {
            f"per_dimension_{score}": {
                name: value
                for name, value, count in zip(self.names, values.tolist(), totals[0], strict=True)
                if count
            }
            for score, values in _by_dimension(totals).items()
        }


def _by_dimension(tallies: np.ndarray) -> dict[str, np.ndarray]:
    """The concordance is Lin's. Where either side is constant, both correlations are 0."""
    count, *sums = np.moveaxis(tallies, -2, 0)
    a, b, aa, bb, ab, error = (total / np.maximum(count, 1) for total in sums)
    var_a, var_b = aa - a * a, bb - b * b
    varies = (var_a > 1e-12 * aa) & (var_b > 1e-12 * bb)
    covariance = np.where(varies, ab - a * b, 0)
    return {
        "concordance": 2 * covariance / np.where(varies, var_a + var_b + (a - b) ** 2, 1),
        "pearson": covariance / np.sqrt(np.where(varies, var_a * var_b, 1)),
        "mae": error,
    }
