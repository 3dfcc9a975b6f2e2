"""What a model's outputs mean in each task, and so its loss.

All three are linear models' canonical links: the slope of `losses` is `expected - wanted`.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..constants import UNLABELLED
from ..errors import InputError


class Likelihood:
    """Outputs, `wanted` and `known` are `[..., width]`, and `y` is a graph's."""

    def wanted(self, y: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """The `expected` values of a perfect answer, and 1 where they are known."""
        return y.nan_to_num(0.0), y.isfinite().to(y.dtype)

    def expected(self, outputs: Tensor) -> Tensor:
        raise NotImplementedError

    def losses(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        """Terms that add up to the negative log-likelihood. `wanted` may be soft."""
        raise NotImplementedError

    def prior(self, totals: Tensor, counts: Tensor) -> Tensor:
        """The best constant outputs, from sums of `wanted` and of `known`."""
        raise NotImplementedError


class Categorical(Likelihood):
    def wanted(self, y: Tensor, width: int) -> tuple[Tensor, Tensor]:
        known = (y != UNLABELLED).float()[:, None].expand(-1, width)
        return F.one_hot(y.clamp(min=0), width) * known, known

    def expected(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1)

    def losses(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        return -wanted * outputs.log_softmax(-1)

    def prior(self, totals: Tensor, counts: Tensor) -> Tensor:
        return (totals + 0.5).log().log_softmax(-1)


class Bernoulli(Likelihood):
    def expected(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def losses(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        return F.softplus(outputs) - wanted * outputs

    def prior(self, totals: Tensor, counts: Tensor) -> Tensor:
        return ((totals + 0.5) / (counts + 1)).logit()


class Gaussian(Likelihood):
    def expected(self, outputs: Tensor) -> Tensor:
        return outputs

    def losses(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        return torch.square(outputs - wanted) / 2

    def prior(self, totals: Tensor, counts: Tensor) -> Tensor:
        return totals / counts.clamp(min=1)


_BY_TASK = {"classification": Categorical(), "multilabel": Bernoulli(), "regression": Gaussian()}


def likelihood(task: str) -> Likelihood:
    if task not in _BY_TASK:
        raise InputError(f"unknown task {task!r}; choose from {', '.join(_BY_TASK)}")
    return _BY_TASK[task]
