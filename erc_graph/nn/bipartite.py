"""GraphSmile's graph between two modalities."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import ops
from .dense import Dropout, Linear


class BipartiteStack(torch.nn.Module):
    """Each node receives from a window of the other side, so layers reach the sides in turn:

        H_l = D^-1/2 A D^-1/2 H_(l-1) W_l + b_l
        out = H_0 + sum_l dropout(LeakyReLU(linear_l H_l))

    An edge's weight is learnt for its direction and offset, as a logarithm that starts at 0. A
    node that is not present has no edges.

    Args:
        channels: The width of the nodes.
        num_layers: The depth.
        reach: How many `(past, future)` offsets have a weight of their own.
        dropout: Applied to what each layer adds.
        sides: 2, or 1 for a lone modality, which then receives from itself.

    Shapes:
        `[utterances, sides, channels]`, an `[utterances, sides]` mask and the `[2, edges]` of a
        `WindowGraph`, to the shape of the first.
    """

    def __init__(
        self, channels: int, num_layers: int, reach: Sequence[int], dropout: float, sides: int = 2
    ) -> None:
        super().__init__()
        self.past, self.future = reach
        self.log_weight = torch.nn.Parameter(torch.zeros(sides * (sum(reach) + 1)))
        self.convs, self.taps = (
            torch.nn.ModuleList(Linear(channels, channels) for _ in range(num_layers))
            for _ in range(2)
        )
        self.dropout = Dropout(dropout)

    def reset_parameters(self) -> None:
        torch.nn.init.zeros_(self.log_weight)
        for layer in (*self.convs, *self.taps):
            layer.reset_parameters()

    def forward(self, x: Tensor, present: Tensor, turn_edges: Tensor) -> Tensor:
        adjacency, out = self._adjacency(present, turn_edges), x
        for conv, tap in zip(self.convs, self.taps, strict=True):
            x = conv(adjacency.propagate(x))
            out = out + self.dropout(F.leaky_relu(tap(x)))
        return out

    def _adjacency(self, present: Tensor, turn_edges: Tensor) -> ops.Adjacency:
        (source, target), sides = turn_edges[..., None], present.size(1)
        side = torch.arange(sides, device=present.device)
        edges = torch.stack([sides * source + side.flip(0), sides * target + side]).flatten(1)
        offset = (source - target).clamp(-self.past, self.future) + self.past
        weight = self.log_weight.exp().index_select(0, (sides * offset + side).flatten())
        weight = ops.normalize_edges(
            edges, weight * present.flatten()[edges].all(0), present.numel()
        )
        return ops.EdgeAdjacency(ops.SparsePattern(edges, present.numel()), weight)
