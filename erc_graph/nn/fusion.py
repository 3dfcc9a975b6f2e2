"""Ways to join the modalities of one utterance."""

from collections.abc import Mapping
from itertools import combinations

import torch
from torch import Tensor

from .dense import Linear

_PAPER_ORDER = ("audio", "visual", "text")


class ConcatFusion(torch.nn.Module):
    """Puts modalities of the widths `in_channels` side by side."""

    def __init__(self, in_channels: Mapping[str, int]) -> None:
        super().__init__()
        self.out_channels = sum(in_channels.values())

    def forward(self, features: Mapping[str, Tensor]) -> Tensor:
        return torch.cat(list(features.values()), 1)


class GatedFusion(torch.nn.Module):
    """Equations 13 to 17 of MMGCN: each pair's first modality sets the gate between the two.

    A lone modality has no partner, and gives its `tanh(W h)` as it is.

    Args:
        in_channels: The width of each modality.
        hidden_channels: The width of each pair's mixture.
    """

    def __init__(self, in_channels: Mapping[str, int], hidden_channels: int) -> None:
        super().__init__()
        order = [
            name for name in dict.fromkeys([*_PAPER_ORDER, *in_channels]) if name in in_channels
        ]
        self.pairs = list(combinations(order, 2))
        self.views = torch.nn.ModuleDict(
            {
                name: Linear(width, hidden_channels, bias=False)
                for name, width in in_channels.items()
            }
        )
        self.gates = torch.nn.ModuleList(
            Linear(in_channels[first], hidden_channels, bias=False) for first, _ in self.pairs
        )
        self.out_channels = max(len(self.pairs), 1) * hidden_channels

    def forward(self, features: Mapping[str, Tensor]) -> Tensor:
        views = {name: view(features[name]).tanh() for name, view in self.views.items()}
        mixtures = [
            views[second] + gate(features[first]).sigmoid() * (views[first] - views[second])
            for (first, second), gate in zip(self.pairs, self.gates, strict=True)
        ]
        return torch.cat(mixtures or list(views.values()), 1)
