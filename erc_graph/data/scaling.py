"""Feature scaling that is fitted on the training split and stored with the model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from erc_graph.io.corpus import Vectors

LIMIT = 5.0  # standard deviations
TAIL = 0.01
CHUNK_VALUES = 2**23


@dataclass(frozen=True)
class Scaler:
    """Standardises each column and clips it to five deviations.

    A lone NaN becomes the column's mean, a row of NaN stays missing, and a column that was constant
    in training is always 0, since the model has learnt nothing about it.
    """

    mean: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, vectors: Vectors, rows: np.ndarray) -> Self:
        """Fit on `rows`, a chunk at a time, with each column's outer percents drawn in."""
        chunks = -(-len(rows) * vectors.shape[1] // CHUNK_VALUES)
        low, high = _tails(vectors[rows[::chunks]])
        count, total, squares = np.zeros((3, vectors.shape[1]))
        # Summing around a typical value keeps the variance exact when the mean dwarfs the spread.
        shift = np.where(np.isfinite(low), low, 0).astype(np.float64)
        for chunk in np.array_split(rows, min(chunks, len(rows))):
            values = vectors[chunk].clip(low, high) - shift
            known = np.isfinite(values)
            values[~known] = 0
            count += known.sum(0)
            total += values.sum(0)
            squares += np.square(values).sum(0)
        offset = total / count.clip(min=1)
        deviation = np.sqrt((squares / count.clip(min=1) - offset**2).clip(min=0))
        mean = shift + offset
        varies = deviation > 1e-6 * np.abs(mean) + 1e-30
        gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
        return cls(mean.astype(np.float32), gain.astype(np.float32))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = ((values - self.mean) * self.gain).clip(-LIMIT, LIMIT)
        unknown = np.isnan(scaled)
        if unknown.any():
            scaled[unknown] = 0
            scaled[np.isnan(values).all(1)] = np.nan
        return scaled


def _tails(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bounds for each column; infinite where they would flatten it, as they would a rare flag."""
    ordered = np.sort(sample, axis=0)  # NaN sorts last
    last = ((~np.isnan(sample)).sum(0) - 1).clip(min=0)
    cut = np.ceil(TAIL * last).astype(int)
    low, high = np.take_along_axis(ordered, np.stack([cut, last - cut]), axis=0)
    return np.where(low < high, low, -np.inf), np.where(low < high, high, np.inf)
