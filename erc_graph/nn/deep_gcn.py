"""MMGCN's graph network: angular weights and a deep stack of GCNII layers."""

from typing import cast

import torch
from torch import Tensor

from .. import ops
from ..errors import InputError
from ..ops.blocks import BlockAdjacency
from .gcnii_conv import GCNIIConv
from .modules import reset_children


class DeepGCN(torch.nn.Module):
    """Equations 4 to 7: weigh the links by the input's angles once, then apply every layer.

    Each of `convs` is called as `conv(x, x0, adjacency)`, in which node `i * modalities + m` is
    utterance `i` in modality `m`. A layer that needs edges, or is of another class, is called as
    `conv(x, x0, edge_index, edge_weight)` with normalised weights.

    Args:
        channels: The width of the nodes.
        num_layers: The depth; 0 returns the input.
        alpha: As in `GCNIIConv`.
        eta: As in `GCNIIConv`.
        dropout: Applied before each layer.
        residual: If false, layers are those of a plain GCN, `P X W`, which over-smooth with depth.

    Shapes:
        `[utterances, modalities, channels]` in and out.
    """

    def __init__(
        self,
        channels: int,
        num_layers: int = 4,
        alpha: float = 0.1,
        eta: float = 0.5,
        dropout: float = 0.4,
        residual: bool = True,
    ) -> None:
        super().__init__()
        if num_layers < 0 or not 0 <= dropout < 1:
            raise InputError(
                f"need num_layers >= 0 and dropout from 0 to below 1, got {num_layers}, {dropout}"
            )
        self.dropout = dropout
        convs = [
            GCNIIConv(channels, alpha if residual else 0.0, eta, depth + 1, normalize=False)
            for depth in range(num_layers)
        ]
        for conv in () if residual else convs:
            conv.beta = 1.0
        self.convs = torch.nn.ModuleList(convs)

    def reset_parameters(self) -> None:
        reset_children(self)

    def forward(self, nodes: Tensor, topology: ops.Topology | ops.EdgeList) -> Tensor:
        convs = cast(list[GCNIIConv], list(self.convs))
        if not convs:
            return nodes
        graph: tuple[Tensor, Tensor] | tuple[ops.Adjacency]
        fusable = self.is_fusable
        if fusable or not self.lists_edges:
            graph = (adjacency := ops.angular_adjacency(nodes, topology),)
            if fusable and isinstance(adjacency, BlockAdjacency):
                weights, betas = [conv.weight for conv in convs], [conv.beta for conv in convs]
                dropout = self.dropout if self.training else 0.0
                return adjacency.gcnii_layers(nodes, weights, convs[0].alpha, betas, dropout)
        else:
            edges = topology.listed() if isinstance(topology, ops.Topology) else topology
            graph = edges.edge_index, ops.listed_adjacency(nodes, edges).edge_weight

        x = x0 = nodes.flatten(0, 1)
        for conv in convs:
            x = conv(ops.dropout(x, self.dropout, self.training), x0, *graph).relu()
        return x.unflatten(0, (-1, nodes.size(1)))

    @property
    def is_explained(self) -> bool:
        """Whether a PyG explainer has put masks on the edges."""
        return any(getattr(conv, "explain", False) for conv in self.convs)

    @property
    def lists_edges(self) -> bool:
        """Whether some layer needs each edge on its own."""
        return not all(isinstance(conv, GCNIIConv) and conv.takes_adjacency for conv in self.convs)

    @property
    def is_fusable(self) -> bool:
        """Whether one kernel may do the work of all the layers, since nobody could tell."""
        return (
            not ops.is_tracing()
            and all(isinstance(conv, GCNIIConv) and conv.is_plain for conv in self.convs)
            and len({conv.alpha for conv in self.convs}) == 1
        )
