"""A linear path from the features straight to the logits."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from .. import ops


class LinearFit(NamedTuple):
    """Logistic regressions on the concatenated features: one without each fold, and one on all.

    Attributes:
        weight: `[folds + 1, classes, width]`.
        bias: `[folds + 1, classes]`.
    """

    weight: Tensor
    bias: Tensor


class DirectPath(torch.nn.Module):
    """Labels each turn alone. It starts from zero and learns, unless it is given a fit.

    A fit is right too often on its own training turns, and the layers that follow would learn to
    trust it blindly. So in training, each turn gets the logits of the fit that left it out.

    Args:
        in_channels: The width of each modality.
        num_classes: The number of labels.
    """

    held_out_weight: Tensor | None
    held_out_bias: Tensor

    def __init__(self, in_channels: Mapping[str, int], num_classes: int) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(num_classes, sum(in_channels.values())))
        self.bias = torch.nn.Parameter(torch.empty(num_classes))
        for name in ("held_out_weight", "held_out_bias"):
            self.register_buffer(name, None, persistent=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in self.requires_grad_().parameters():
            torch.nn.init.zeros_(parameter)
        self.held_out_weight = None

    def fix(self, fit: LinearFit) -> None:
        """Take these weights, and train them no further."""
        self.requires_grad_(False).load_state_dict({k: v[-1] for k, v in fit._asdict().items()})
        self.held_out_weight, self.held_out_bias = (
            v[:-1].flatten(0, 1).to(self.weight) for v in fit
        )

    def forward(self, features: Mapping[str, Tensor], fold: Tensor | None = None) -> Tensor:
        x = torch.cat(list(features.values()), 1)
        if not self.training or fold is None or self.held_out_weight is None:
            return ops.linear(x, self.weight, self.bias)
        every = ops.linear(x, self.held_out_weight, self.held_out_bias)
        return every.unflatten(1, (-1, len(self.bias)))[torch.arange(len(x), device=x.device), fold]
