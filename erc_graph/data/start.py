"""An earlier run that training goes on from, and how far new labels may move it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from erc_graph.data.recall import Memory
from erc_graph.nn.direct import LinearFit
from erc_graph.targets import Target

# The numbers of new labels that earn half a say. Given a full one, a few dozen make a run worse.
_FOR_WEIGHTS, _FOR_DECODING = 2000, 200


@dataclass(frozen=True)
class Start:
    """What is kept of the earlier run.

    Attributes:
        met: For each dialogue of the new data, the earliest of that run's splits to hold it.
        labels: How many turns of the new data have one.
    """

    name: str
    weights: dict[str, Tensor]
    encoder: dict[str, Any]
    target: Target
    memory: Memory | None
    met: np.ndarray
    labels: int

    @property
    def pace(self) -> float:
        """The factor on every learning rate. Few labels are best left to a direct path."""
        return (self.labels / (self.labels + _FOR_WEIGHTS)) ** (2 if self.direct else 1)

    @property
    def direct(self) -> LinearFit | None:
        """The earlier run's direct path, unless it has none or fine-tuned its encoder."""
        if "direct.weight" not in self.weights:
            return None
        return LinearFit(self.weights["direct.weight"], self.weights["direct.bias"])

    def decoding(self, fitted: Target) -> Target:
        """Between the earlier run's decoding and that `fitted` to new labels."""
        return fitted.blended(self.target, self.labels / (self.labels + _FOR_DECODING))
