"""One label a turn, out of a fixed set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypedDict

import numpy as np
import pandas as pd
import torch

from erc_graph.config import Config
from erc_graph.constants import UNLABELLED
from erc_graph.targets.calibration import errors_before_and_after, fit_temperature
from erc_graph.targets.intervals import class_counts, from_counts, intervals
from erc_graph.targets.loss import FocalLoss, inverse_frequencies

_SHARES = np.arange(-10, 25) / 20
# The score is ragged in the share, so neighbouring shares vouch for each other.
_SMOOTHING = np.exp(-0.5 * ((_SHARES[:, None] - _SHARES) / 0.12) ** 2)
_SMOOTHING /= _SMOOTHING.sum(1, keepdims=True)


class Prediction(TypedDict):
    """One turn's label, and the probability of every label."""

    label: str
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Classification:
    """The target of a run. Scores go from 0 to 100, over labelled turns only.

    Attributes:
        names: The classes, in the order of the model's outputs.
        temperature: Divides the logits, so that probabilities are calibrated.
        offsets: Added to the log-probabilities to choose a label, and to nothing else.
    """

    names: list[str]
    temperature: float = 1.0
    offsets: list[float] | None = None

    @property
    def width(self) -> int:
        """The number of the model's outputs."""
        return len(self.names)

    def encode(self, labels: Sequence[str] | pd.Series) -> np.ndarray:
        """Each turn's `y`."""
        y = pd.Index(self.names).get_indexer(labels).astype(np.int64)
        return np.where(y < 0, UNLABELLED, y)

    def is_labelled(self, y: np.ndarray) -> np.ndarray:
        return y != UNLABELLED

    def loss(self, config: Config, y: np.ndarray) -> FocalLoss:
        """The loss for training turns `y`."""
        weight = inverse_frequencies(torch.from_numpy(y), self.width)
        return FocalLoss(config.focal_gamma, weight if config.class_weights else None)

    def calibrated(self, y: np.ndarray, logits: np.ndarray, config: Config) -> Self:
        """The same target, with its decoding fitted to validation turns.

        F1 rewards naming a rare class before it is the likeliest. The offsets are one share of the
        log-frequencies, since a free number a class would learn the validation turns by heart.
        """
        plain = replace(self, temperature=fit_temperature(y, logits), offsets=None)
        if not config.tune_decisions:
            return plain
        rarity = -np.log((np.bincount(y, minlength=self.width) + 1) / (len(y) + self.width))
        options = [replace(plain, offsets=(share * rarity).tolist()) for share in _SHARES]
        probabilities = plain.probabilities(logits)
        scores = [option.headlines(y, probabilities)[config.monitor] for option in options]
        smoothed = (_SMOOTHING @ scores).round(6)
        return options[max(range(len(options)), key=lambda i: (smoothed[i], -abs(_SHARES[i])))]

    def calibration_errors(self, y: np.ndarray, logits: np.ndarray) -> dict[str, float]:
        return errors_before_and_after(y, logits, self.temperature)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return torch.from_numpy(logits / self.temperature).softmax(1).numpy()

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each turn's predicted `y`."""
        return (probabilities * np.exp(self.offsets or 0)).argmax(1)

    def labels(self, probabilities: np.ndarray) -> list[str]:
        return [self.names[index] for index in self.decide(probabilities)]

    def predictions(self, probabilities: np.ndarray) -> list[Prediction]:
        return [
            Prediction(label=label, probabilities=dict(zip(self.names, row, strict=True)))
            for label, row in zip(self.labels(probabilities), probabilities.tolist(), strict=True)
        ]

    def headlines(self, y: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
        """The scores that `monitor` can name. Macro F1 averages the classes met or predicted."""
        scores = from_counts(*class_counts(y, self.decide(probabilities), self.width)[:, 0])
        return {name: float(scores[name]) for name in ("weighted_f1", "macro_f1")}

    def scores(
        self, y: np.ndarray, probabilities: np.ndarray, dialogue: np.ndarray
    ) -> dict[str, Any]:
        """All scores. The confusion matrix has a row for each true class, in `labels`' order."""
        # Slow to import, and prediction needs none.
        from sklearn.metrics import confusion_matrix, f1_score

        predicted, classes = self.decide(probabilities), np.arange(self.width)
        per_class = f1_score(y, predicted, labels=classes, average=None, zero_division=0)
        return self.headlines(y, probabilities) | {
            "accuracy": 100 * float(np.mean(y == predicted)),
            **intervals(y, predicted, dialogue, self.width),
            "utterances": len(y),
            "per_class_f1": dict(zip(self.names, (100 * per_class).tolist(), strict=True)),
            "labels": self.names,
            "confusion_matrix": confusion_matrix(y, predicted, labels=classes).tolist(),
        }

    def summary(self, scores: dict[str, Any]) -> str:
        """The main ones of `scores` in a line."""
        return (
            "weighted F1 {weighted_f1:.2f} (95% interval {weighted_f1_interval[0]:.1f} to "
            "{weighted_f1_interval[1]:.1f}), macro F1 {macro_f1:.2f}, accuracy {accuracy:.2f} "
            "over {utterances} turns"
        ).format(**scores)
