"""Window graphs over utterances with typed edges, and a convolution on them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn.inits import glorot
from torch_geometric.utils import scatter

from .. import ops
from ..errors import InputError
from ..graph import MAX_LISTED_EDGES
from ..graph.inputs import window_reach
from .dense import Linear


class WindowGraph(torch.nn.Module):
    """Links utterances to their neighbours, and tells the links apart by speakers and by time.

    Args:
        window: How many `(past, future)` utterances a node receives from, besides itself.
        speaker_slots: Each ordered pair of this many speakers has a relation of its own. Further
            speakers reuse the slots in turn, and two who share one still count as different.
    """

    def __init__(self, window: Sequence[int | None], speaker_slots: int = 2) -> None:
        super().__init__()
        if speaker_slots < 2:
            raise InputError(f"speaker_slots must be at least 2, got {speaker_slots}")
        self.past, self.future = window_reach(window)  # type: ignore[arg-type]
        self.speaker_slots, self.num_pairs = speaker_slots, speaker_slots**2

    def forward(self, ragged: ops.Ragged) -> Tensor:
        """`[2, edges]`, sources and targets, sorted by target."""
        rows = np.arange(ragged.num_rows)
        first = np.maximum(rows - self.past, ragged.ptr[:-1].repeat(ragged.lengths))
        stop = np.minimum(rows + self.future + 1, ragged.ptr[1:].repeat(ragged.lengths))
        incoming = ops.Ragged(stop - first, ragged.device)
        if incoming.num_rows > MAX_LISTED_EDGES:
            raise InputError(
                f"the model's window would take {incoming.num_rows:,} edges and the limit is "
                f"{MAX_LISTED_EDGES:,}; narrow it"
            )
        target = incoming.sequence
        return torch.stack([ragged.to_device(first)[target] + incoming.position, target])

    def speaker_pair(self, edge_index: Tensor, speaker: Tensor) -> Tensor:
        """`[edges]`, below `num_pairs`: who sends to whom."""
        sender, receiver = speaker[edge_index]
        slots = self.speaker_slots
        clash = (sender != receiver) & (sender % slots == receiver % slots)
        return (sender + clash) % slots * slots + receiver % slots

    def speaker_and_direction(self, edge_index: Tensor, speaker: Tensor) -> Tensor:
        """`[edges]`, below `2 * num_pairs`: the pair, and whether the sender spoke earlier."""
        return 2 * self.speaker_pair(edge_index, speaker) + (edge_index[0] < edge_index[1])


class RelationalConv(torch.nn.Module):
    """PyG's `RGCNConv` with optional edge weights, and all relations in one product.

    `x'_i = W x_i + b + sum_j w_ji W_r(j, i) x_j`, where the weights default to a mean within each
    relation.

    Args:
        in_channels: The input width.
        out_channels: The output width.
        num_relations: The number of edge types.
        num_bases: If given, the relations' matrices are mixtures of this many shared ones.
    """

    def __init__(
        self, in_channels: int, out_channels: int, num_relations: int, num_bases: int | None = None
    ) -> None:
        super().__init__()
        self.num_relations = num_relations
        self.root = Linear(in_channels, out_channels)
        self.weight = torch.nn.Parameter(
            torch.empty(num_bases or num_relations, out_channels, in_channels)
        )
        self.mixture = (
            torch.nn.Parameter(torch.empty(num_relations, num_bases)) if num_bases else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for matrix in (self.root.weight, self.weight, self.mixture):
            glorot(matrix)
        torch.nn.init.zeros_(self.root.bias)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_type: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        source_slot, target_slot = edge_index * self.num_relations + edge_type
        if edge_weight is None:
            ones = torch.ones_like(edge_type)
            counts = scatter(ones, target_slot, dim_size=len(x) * self.num_relations)
            edge_weight = counts[target_slot].reciprocal()
        weight = self.weight if self.mixture is None else self.mixture @ self.weight.flatten(1)
        own = self.root(x)
        sent = ops.linear(x, weight.view(-1, x.size(1))).view(-1, own.size(1))
        messages = sent.index_select(0, source_slot) * edge_weight[:, None]
        return own.to(messages.dtype).index_add(0, edge_index[1], messages)
