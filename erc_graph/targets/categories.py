"""What targets share whose labels are classes, be it one a turn or several."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from erc_graph.targets.base import Target
from erc_graph.targets.calibration import errors_before_and_after
from erc_graph.targets.resampling import wilson


@dataclass(frozen=True)
class Categories(Target):
    """Scores go from 0 to 100. The first tallies count each class right, predicted and true.

    Attributes:
        temperature: Divides the logits, so that probabilities are calibrated.
    """

    temperature: float = 1.0

    def is_sound(self) -> bool:
        return super().is_sound() and self.temperature > 0

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return self._expected(logits / self.temperature)

    def blended(self, earlier: Self, share: float) -> Self:
        return replace(
            self, temperature=earlier.temperature ** (1 - share) * self.temperature**share
        )

    def calibration(self, held_out: dict[str, tuple[np.ndarray, np.ndarray] | None]) -> dict:
        return {"temperature": self.temperature} | {
            split: found and errors_before_and_after(*self._as_choices(*found), self.temperature)
            for split, found in held_out.items()
        }

    def _as_choices(self, y: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows that each choose one class."""
        return y, logits

    def from_tallies(self, tallies: np.ndarray) -> dict[str, np.ndarray]:
        """Macro F1 averages the classes that are met or predicted."""
        _, predicted, true = np.moveaxis(tallies[..., :3, :], -2, 0)
        each = f1(tallies)
        return {
            "weighted_f1": (each * true).sum(-1) / np.maximum(true.sum(-1), 1),
            "macro_f1": each.sum(-1) / np.maximum((predicted + true > 0).sum(-1), 1),
        }

    def _bounded(self, name: str, ends: np.ndarray, score: float, turns: int) -> list[float]:
        """Resampling is certain of a perfect score, so the interval always covers Wilson's."""
        ends = np.concatenate([ends, wilson(score, turns), [score]]).clip(0, 100)
        return [float(ends.min()), float(ends.max())]

    def _details(self, y: np.ndarray, predicted: np.ndarray, totals: np.ndarray) -> dict[str, Any]:
        return {"per_class_f1": dict(zip(self.names, f1(totals).tolist(), strict=True))}


def f1(tallies: np.ndarray) -> np.ndarray:
    """Of each class; or the micro F1, once the classes' tallies are added up."""
    return 200 * tallies[..., 0, :] / np.maximum(tallies[..., 1, :] + tallies[..., 2, :], 1)


def micro_f1(tallies: np.ndarray) -> np.ndarray:
    return f1(tallies.sum(-1, keepdims=True))[..., 0]


def log_odds(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum([own, others], np.finfo(np.float32).tiny, dtype=np.float64))
    return logs[0] - logs[1]
