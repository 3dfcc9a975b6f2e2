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
from erc_graph.targets.loss import FocalLoss, inverse_frequencies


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
    """

    names: list[str]
    temperature: float = 1.0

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

    def calibrated(self, y: np.ndarray, logits: np.ndarray) -> Self:
        """The same target, with its decoding fitted to validation turns."""
        return replace(self, temperature=fit_temperature(y, logits))

    def calibration_errors(self, y: np.ndarray, logits: np.ndarray) -> dict[str, float]:
        return errors_before_and_after(y, logits, self.temperature)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return torch.from_numpy(logits / self.temperature).softmax(1).numpy()

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each turn's predicted `y`."""
        return probabilities.argmax(1)

    def labels(self, probabilities: np.ndarray) -> list[str]:
        return [self.names[index] for index in self.decide(probabilities)]

    def predictions(self, probabilities: np.ndarray) -> list[Prediction]:
        return [
            Prediction(label=label, probabilities=dict(zip(self.names, row, strict=True)))
            for label, row in zip(self.labels(probabilities), probabilities.tolist(), strict=True)
        ]

    def headlines(self, y: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
        """The scores that `monitor` can name. Macro F1 averages the classes met or predicted."""
        from sklearn.metrics import f1_score  # slow to import, and prediction needs none

        predicted = self.decide(probabilities)
        return {
            f"{average}_f1": 100 * float(f1_score(y, predicted, average=average))
            for average in ("weighted", "macro")
        }

    def scores(self, y: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
        """All scores. The confusion matrix has a row for each true class, in `labels`' order."""
        from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

        predicted, classes = self.decide(probabilities), np.arange(self.width)
        per_class = f1_score(y, predicted, labels=classes, average=None, zero_division=0)
        return self.headlines(y, probabilities) | {
            "accuracy": 100 * float(accuracy_score(y, predicted)),
            "utterances": len(y),
            "per_class_f1": dict(zip(self.names, (100 * per_class).tolist(), strict=True)),
            "labels": self.names,
            "confusion_matrix": confusion_matrix(y, predicted, labels=classes).tolist(),
        }

    def summary(self, scores: dict[str, Any]) -> str:
        """The main ones of `scores` in a line."""
        return (
            "weighted F1 {weighted_f1:.2f}, macro F1 {macro_f1:.2f}, accuracy {accuracy:.2f} "
            "over {utterances} turns"
        ).format(**scores)
