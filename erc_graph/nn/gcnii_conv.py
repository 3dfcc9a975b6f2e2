"""Equation 7 of MMGCN as a layer for any graph."""

import math
from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing, SumAggregation
from torch_geometric.typing import Adj, OptTensor
from torch_geometric.utils import add_remaining_self_loops, is_sparse, to_edge_index

from .. import ops
from ..errors import InputError
from .modules import has_hooks

_PRODUCT = "message_and_aggregate"


class GCNIIConv(MessagePassing):
    r"""Graph convolution with an initial residual and identity mapping.

    From "Simple and Deep Graph Convolutional Networks" (https://arxiv.org/abs/2007.02133):

    .. math::
        X' = ((1 - \alpha) P X + \alpha X^{(0)}) ((1 - \beta) I + \beta W),
        \quad \beta = \log(\eta / \ell + 1), \quad P = D^{-1/2} (A + I) D^{-1/2}

    Gradients reach the edge weights, and no buffer grows with edges times channels, unless the
    messages are needed: by an explainer, a tracer, a hook on them, or a subclass's `message`.

    Args:
        channels: The input and output width.
        alpha: The share of the initial features.
        eta: The strength of `weight`, which fades with depth.
        layer: This layer's depth, from 1.
        add_self_loops: Whether normalisation gives weight-1 loops to nodes that have none.
        normalize: If false, the given weights are P.

    Shapes:
        `x` and `x0` are `[nodes, channels]`, and so is the result. `edge_index` is `[2, edges]`,
        an `EdgeIndex`, or a transposed adjacency matrix (`torch.sparse` or `SparseTensor`).
        `edge_weight` is `[edges]`. Without `normalize`, the graph may also be an `ops.Adjacency`.
    """

    def __init__(
        self,
        channels: int,
        alpha: float = 0.1,
        eta: float = 0.5,
        layer: int = 1,
        add_self_loops: bool = True,
        normalize: bool = True,
    ) -> None:
        super().__init__(aggr="add")
        if layer < 1 or eta < 0 or not 0 <= alpha <= 1:
            raise InputError(
                f"need layer >= 1, eta >= 0 and alpha from 0 to 1, got {layer}, {eta} and {alpha}"
            )
        self.channels, self.alpha, self.beta = channels, float(alpha), math.log(eta / layer + 1)
        self.add_self_loops, self.normalize = add_self_loops and normalize, normalize
        self.weight = torch.nn.Parameter(torch.empty(channels, channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.xavier_uniform_(self.weight)

    def forward(
        self, x: Tensor, x0: Tensor, edge_index: Adj | ops.Adjacency, edge_weight: OptTensor = None
    ) -> Tensor:
        if x.dim() != 2 or x.size(1) != self.channels or x.shape != x0.shape:
            raise InputError(
                f"x and x0 must be [nodes, {self.channels}], got {list(x.shape)}, {list(x0.shape)}"
            )
        if not isinstance(edge_index, ops.Adjacency):
            edge_index, edge_weight = self._normalized(
                *_as_edge_list(edge_index, edge_weight, x), x
            )
            if not (ops.is_tracing() or self.forms_messages):
                edge_index = ops.EdgeAdjacency(ops.SparsePattern(edge_index, len(x)), edge_weight)
        elif edge_weight is not None or not self.takes_adjacency:
            raise InputError(
                "an Adjacency holds its own normalised weights and lists no edges; to normalise, "
                "weigh or see each edge, pass edge_index and edge_weight"
            )
        # propagate_type: (x: Tensor, edge_weight: OptTensor)
        propagated = self.propagate(edge_index, x=x, edge_weight=edge_weight)
        support = (1 - self.alpha) * propagated + self.alpha * x0
        return (1 - self.beta) * support + self.beta * ops.linear(support, self.weight.T)

    def _normalized(self, edges: Tensor, weight: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.explain:
            self._given_edges = edges
        if self.add_self_loops:
            edges, weight = add_remaining_self_loops(edges, weight, 1.0, x.size(0))
        return edges, ops.normalize_edges(edges, weight, x.size(0)) if self.normalize else weight

    def message(self, x_j: Tensor, edge_weight: Tensor) -> Tensor:
        return edge_weight.view(-1, 1) * x_j

    def message_and_aggregate(self, edge_index: ops.Adjacency, x: Tensor) -> Tensor:
        return edge_index.propagate(x)

    @property
    def forms_messages(self) -> bool:
        """Whether an explainer, a hook, a subclass or a setting needs a message for each edge."""
        return bool(
            self.explain
            or not self.fuse
            or self.flow != "source_to_target"
            or type(self.aggr_module) is not SumAggregation
            or self._message_forward_hooks
            or self._message_forward_pre_hooks
            or self._aggregate_forward_hooks
            or self._aggregate_forward_pre_hooks
            or (self._replaces("message", "aggregate") and not self._replaces(_PRODUCT))
        )

    @property
    def takes_adjacency(self) -> bool:
        """Whether the graph may be an `ops.Adjacency`."""
        return not (self.normalize or self.add_self_loops or self.forms_messages)

    @property
    def is_plain(self) -> bool:
        """Whether a call with an `ops.Adjacency` is equation 7, and nothing could observe it."""
        return (
            type(self) is GCNIIConv
            and self.takes_adjacency
            and type(self.alpha) is type(self.beta) is float  # not learnt
            and not (
                has_hooks(self)
                or self._propagate_forward_hooks
                or self._propagate_forward_pre_hooks
                or self._message_and_aggregate_forward_hooks
                or self._message_and_aggregate_forward_pre_hooks
                or self._replaces("forward", _PRODUCT, "update")
                or self.propagate != self._jinja_propagate  # PyG compiles it for each class
            )
        )

    def _replaces(self, *methods: str) -> bool:
        for name in methods:
            if getattr(getattr(self, name), "__func__", None) is not _OWN_METHODS[name]:
                return True
        return False

    @property
    def edge_mask(self) -> Any:
        """An explainer's factor on each of the given edges, or `None` if there is no explainer."""
        if not self.explain:
            return None
        return self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask

    def explain_message(self, inputs: Tensor, dim_size: int) -> Tensor:
        # Adding self-loops moves existing ones to the end. PyG's version misses that when the
        # number of edges stays the same, so the mask takes the same trip as the weights.
        mask = self.edge_mask
        if self.add_self_loops:
            _, mask = add_remaining_self_loops(self._given_edges, mask, 1.0, dim_size)
        return inputs * mask.view(-1, 1)

    def __repr__(self) -> str:
        return f"GCNIIConv({self.channels}, alpha={self.alpha}, beta={self.beta:.4g})"


_OWN_METHODS = {
    name: getattr(GCNIIConv, name)
    for name in ("forward", "message", "aggregate", _PRODUCT, "update")
}


def _as_edge_list(graph: Adj, edge_weight: OptTensor, x: Tensor) -> tuple[Tensor, Tensor]:
    if not isinstance(graph, EdgeIndex) and is_sparse(graph):
        if edge_weight is not None:
            raise InputError("a sparse matrix holds its own weights; do not pass edge_weight too")
        if isinstance(graph, Tensor) and graph.layout == torch.sparse_coo:
            graph = graph.coalesce()  # `to_edge_index` would cut off this layout's gradient.
            transposed, edge_weight = graph.indices(), graph.values()
        else:
            transposed, edge_weight = to_edge_index(graph)
        graph = transposed.flip(0)
    edges = (graph.as_tensor() if isinstance(graph, EdgeIndex) else graph).long().contiguous()
    dtype = torch.promote_types(x.dtype, torch.float32)
    if edge_weight is None:
        return edges, torch.ones(edges.size(1), dtype=dtype, device=x.device)
    if edge_weight.shape != edges.shape[1:]:
        raise InputError(
            f"edge_weight has shape {list(edge_weight.shape)} for {edges.size(1)} edges"
        )
    return edges, edge_weight.to(dtype)
