"""A linear classifier of the usual seven emotions for each default text encoder.

They were fitted by `benchmarks/fit_prior.py` on GoEmotions (Demszky et al. 2020, Apache-2.0).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from erc_graph.data.fingerprint import digest
from erc_graph.data.scaling import Scaler
from erc_graph.emotions import USUAL_SEVEN, look_up


@dataclass(frozen=True)
class Prior:
    """`weight` and `bias` have a row for each of `USUAL_SEVEN`, and take what `scaler` gives."""

    scaler: Scaler
    weight: np.ndarray
    bias: np.ndarray

    @classmethod
    def read(cls, source: Mapping[str, Any]) -> Self | None:
        """The one for the text features of this `Features.sources` entry, if there is one."""
        if not (file := _file(source)).is_file():
            return None
        arrays = load_file(file)
        return cls(Scaler(arrays["mean"], arrays["gain"]), arrays["weight"], arrays["bias"])

    def write(self, source: Mapping[str, Any]) -> None:
        arrays = vars(self.scaler) | {"weight": self.weight, "bias": self.bias}
        save_file(
            {k: np.ascontiguousarray(v, np.float32) for k, v in arrays.items()}, _file(source)
        )

    def on_scale_of(self, scaler: Scaler) -> Self:
        """The same classifier, for features that `scaler` gives."""
        ratio = self.scaler.gain / np.where(scaler.gain > 0, scaler.gain, np.inf)
        at_the_mean = self.weight @ ((scaler.mean - self.scaler.mean) * self.scaler.gain)
        return type(self)(scaler, self.weight * ratio, self.bias + at_the_mean)

    def stretch(self, factor: float) -> np.ndarray:
        """A symmetric map of the features that magnifies what tells these emotions apart.

        A penalised fit to its result is one to the features beside `factor` times these logits.
        """
        _, lengths, directions = np.linalg.svd(self.weight - self.weight.mean(0), False)
        added = directions.T * (np.hypot(1, factor * lengths) - 1) @ directions
        return np.eye(len(added), dtype=np.float32) + added

    def against_neutral(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The weight and bias of each name's log-odds; 0 if it is no kind of a basic emotion."""
        basic = [(found.basic if (found := look_up(name)) else "") or "neutral" for name in names]
        rows, neutral = [*map(USUAL_SEVEN.index, basic)], USUAL_SEVEN.index("neutral")
        return self.weight[rows] - self.weight[neutral], self.bias[rows] - self.bias[neutral]


def _file(source: Mapping[str, Any]) -> Path:
    settings = source.get("settings", {})
    name = str(settings.get("model", "")).rpartition("/")[2]
    key = digest([source["kind"], settings.get("model"), settings.get("layers")])[:8]
    return Path(__file__).with_name("priors") / f"{name}-{key}.safetensors"
