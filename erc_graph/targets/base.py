"""What every kind of target offers to training, prediction and scoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NotRequired, Self, TypedDict

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from erc_graph.config import Config
from erc_graph.config.settings import MONITORS
from erc_graph.nn.likelihoods import Likelihood, likelihood
from erc_graph.targets.loss import LikelihoodLoss
from erc_graph.targets.resampling import interval, resampled

RESAMPLES = 1000

_TITLES = {"mae": "MAE", "pearson": "Pearson"}


class Prediction(TypedDict):
    """One turn's label, list of labels or rating; and each label's probability, or each rating."""

    label: Any
    probabilities: NotRequired[dict[str, float]]
    values: NotRequired[dict[str, float]]


@dataclass(frozen=True)
class Target:
    """The target of a run. Scores are over labelled turns only.

    A model's `logits` become `probabilities`, which for regression are the ratings themselves.
    `decide` turns those into what is `predicted`, which has the form of the labels `y`.

    Attributes:
        names: The model's outputs, in order.
    """

    names: list[str]

    task: ClassVar[str]
    score_names: ClassVar[tuple[str, ...]]
    digits: ClassVar[int] = 2

    @property
    def width(self) -> int:
        """The number of the model's outputs."""
        return len(self.names)

    @property
    def shown(self) -> tuple[str, ...]:
        """The scores of a summary line."""
        return self.score_names[:3]

    @property
    def likelihood(self) -> Likelihood:
        return likelihood(self.task)

    def encode(self, labels: Sequence[str] | pd.Series) -> np.ndarray:
        """Each turn's `y`, from a corpus's `label`."""
        raise NotImplementedError

    def is_labelled(self, y: np.ndarray) -> np.ndarray:
        return ~np.isnan(y).all(1)

    def fitted(self, y: np.ndarray) -> Self:
        """The same target, with what it must know of the training labels."""
        return self

    def unlearnt(self, trained: np.ndarray, y: np.ndarray) -> list[str]:
        """The names that `y` has and the `trained` labels lack."""
        return []

    def scaled(self, y: Tensor) -> Tensor:
        """`y` as a model and its loss take it."""
        return y

    def loss(self, config: Config, y: np.ndarray) -> Any:
        """The loss for training turns `y`."""
        return LikelihoodLoss(self.likelihood)

    def calibrated(self, y: np.ndarray, logits: np.ndarray, config: Config) -> Self:
        """The same target, with its decoding fitted to validation turns."""
        raise NotImplementedError

    def blended(self, earlier: Self, share: float) -> Self:
        """This decoding with the weight `share`, and an `earlier` one with the rest."""
        raise NotImplementedError

    def _between(
        self, old: list[float] | None, new: list[float] | None, share: float, usual: float
    ) -> list[float]:
        before, after = (np.array(values or [usual] * self.width) for values in (old, new))
        return (before + share * (after - before)).tolist()

    def calibration(self, held_out: dict[str, tuple[np.ndarray, np.ndarray] | None]) -> dict | None:
        """The `calibration` of `metrics.json`, from each split's labels and logits."""
        return None

    def is_sound(self) -> bool:
        """Whether a stored decoding can be used."""
        values = [np.ravel(v).astype(float) for v in self.decoding().values() if v is not None]
        lists = [v for v in self.decoding().values() if isinstance(v, list)]
        return all(np.isfinite(v).all() for v in values) and {*map(len, lists)} <= {self.width}

    def decoding(self) -> dict[str, Any]:
        """All the fields but the names."""
        return {name: value for name, value in vars(self).items() if name != "names"}

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each turn's predicted `y`."""
        raise NotImplementedError

    def texts(self, y: np.ndarray) -> list[str]:
        """The inverse of `encode`, for labelled turns."""
        raise NotImplementedError

    def labels(self, probabilities: np.ndarray) -> list[str]:
        return self.texts(self.decide(probabilities))

    def predictions(self, probabilities: np.ndarray) -> list[Prediction]:
        return [
            Prediction(label=label, probabilities=dict(zip(self.names, row, strict=True)))
            for label, row in zip(self._answers(probabilities), probabilities.tolist(), strict=True)
        ]

    def _answers(self, probabilities: np.ndarray) -> list[Any]:
        return self.labels(probabilities)

    def evidence(self, probabilities: np.ndarray, output: int) -> np.ndarray:
        """What speaks for one output, on a scale on which differences mean something."""
        raise NotImplementedError

    def tallies(self, y: np.ndarray, predicted: np.ndarray, group: np.ndarray) -> np.ndarray:
        """`[groups, kinds, width]`: sums over turns, from whose totals every score follows."""
        raise NotImplementedError

    def from_tallies(self, tallies: np.ndarray) -> dict[str, np.ndarray]:
        """The scores `[...]` of tallies `[..., kinds, width]`."""
        raise NotImplementedError

    def headlines(self, y: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
        """The scores that `monitor` can name."""
        tallies = self.tallies(y, self.decide(probabilities), np.zeros(len(y), np.int64))
        scores = self.from_tallies(tallies[0])
        return {name: float(scores[name]) for name in MONITORS[self.task] if name in scores}

    def scores(self, y: np.ndarray, predicted: np.ndarray, dialogue: np.ndarray) -> dict[str, Any]:
        """All scores, with 95% intervals from resampling whole dialogues."""
        tallies = self.tallies(y, predicted, np.unique(dialogue, return_inverse=True)[1])
        scores = {name: float(v) for name, v in self.from_tallies(tallies.sum(0)).items()}
        others = resampled(self.from_tallies, tallies, RESAMPLES)
        intervals = {
            f"{name}_interval": self._bounded(
                name, interval(score, others[name], len(tallies)), score, len(y)
            )
            for name, score in scores.items()
        }
        details = self._details(y, predicted, tallies.sum(0))
        return scores | intervals | {"utterances": len(y), "labels": self.names} | details

    def _bounded(self, name: str, ends: np.ndarray, score: float, turns: int) -> list[float]:
        raise NotImplementedError

    def _details(self, y: np.ndarray, predicted: np.ndarray, totals: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError

    def summary(self, scores: dict[str, Any]) -> str:
        """The main ones of `scores` in a line."""
        first, *rest = (f"{title(name)} {scores[name]:.{self.digits}f}" for name in self.shown)
        ends = " to ".join(
            f"{end:.{self.digits - 1}f}" for end in scores[f"{self.shown[0]}_interval"]
        )
        return f"{first} (95% interval {ends}), {', '.join(rest)} over {scores['utterances']} turns"

    def _expected(self, logits: np.ndarray) -> np.ndarray:
        return self.likelihood.expected(torch.from_numpy(logits)).numpy()


def title(score: str) -> str:
    """A score's name as it is written for people."""
    return " ".join(_TITLES.get(word, word) for word in score.split("_")).replace("f1", "F1")


def by_output(scores: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Those of `Target.scores` that each class or dimension has, by the score's name."""
    prefixes = ("per_class_", "per_dimension_")
    return {k.split("_", 2)[2]: values for k, values in scores.items() if k.startswith(prefixes)}


def sums_by_group(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """`[groups, ...]` from `[turns, ...]`. Every group has a turn."""
    order = np.argsort(group, kind="stable")
    return np.add.reduceat(values[order], np.flatnonzero(np.diff(group[order], prepend=-1)))
