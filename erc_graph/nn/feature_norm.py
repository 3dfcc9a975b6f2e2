"""Batch normalisation for input features, some of whose rows are missing."""

import torch
from torch import Tensor

from .topicdiff.standardizer import RunningStandardizer


class FeatureNorm(torch.nn.Module):
    """Standardises each channel by running statistics, then scales and shifts it as learnt.

    Shapes:
        `[rows, channels]` and a `[rows]` mask, to `[rows, channels]`. Masked rows count for nothing
        and become zero.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.standardizer = RunningStandardizer(channels)
        self.weight = torch.nn.Parameter(torch.ones(channels))
        self.bias = torch.nn.Parameter(torch.zeros(channels))

    def reset_parameters(self) -> None:
        self.standardizer.reset_parameters()
        torch.nn.init.ones_(self.weight)
        torch.nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        mask = present[:, None]
        with torch.autocast(x.device.type, enabled=False):
            unit = self.standardizer(x[None].to(self.weight.dtype), mask[None])[0]
        return torch.addcmul(self.bias, unit, self.weight) * mask
