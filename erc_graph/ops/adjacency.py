"""Equations 4 to 6 of MMGCN, by whichever route suits the graph."""

import torch
from torch import Tensor

from ..graph.weights import angular_similarity, unit_vectors
from .angular import NextRowAdjacency, PaddedAdjacency, ScannedAdjacency
from .backend import kernels_for
from .blocks import BlockAdjacency
from .matrix import Adjacency
from .ragged import NextRow
from .sparse import EdgeAdjacency, normalize_edges
from .tiled import TiledAdjacency
from .topology import EdgeList, Topology
from .tracing import is_tracing

MAX_STORED_NEIGHBOURS = 2048
"""Beyond this many links a node, weights are recomputed and not stored: memory stays linear."""

_MAX_PADDED_PAIRS = 2**21


def edge_weights(nodes: Tensor, edges: EdgeList) -> Tensor:
    """Equations 4 and 5 for each listed edge, in float64."""
    unit = unit_vectors(nodes.flatten(0, 1).double())
    similarity = angular_similarity(edges.pattern.dot(unit, unit))
    return edges.factor * similarity.masked_fill(edges.edge_index[0] == edges.edge_index[1], 1)


def listed_adjacency(nodes: Tensor, edges: EdgeList) -> EdgeAdjacency:
    """`angular_adjacency` as an edge list."""
    weight = normalize_edges(edges.edge_index, edge_weights(nodes, edges), edges.present.numel())
    dtype = torch.promote_types(nodes.dtype, torch.float32)
    return EdgeAdjacency(edges.pattern, weight.to(dtype))


def angular_adjacency(nodes: Tensor, topology: Topology | EdgeList) -> Adjacency:
    """The normalised adjacency P, weighted by the angles between `nodes`; gradients reach them.

    Args:
        nodes: `[rows, views, channels]`.
        topology: Which nodes are linked.
    """
    if nodes.shape[:-1] != topology.present.shape:
        raise ValueError(
            f"expected features for {list(topology.present.shape)} nodes, got {list(nodes.shape)}"
        )
    if isinstance(topology, EdgeList):
        return listed_adjacency(nodes, topology)
    ragged = topology.ragged
    ragged.check(nodes)
    if isinstance(ragged, NextRow):
        return NextRowAdjacency(nodes, topology)
    if is_tracing():  # which would fix the number of tiles
        route = ScannedAdjacency if torch.onnx.is_in_onnx_export() else PaddedAdjacency
        return route(nodes, topology)
    kernels = kernels_for(nodes)
    if kernels is None and len(ragged) * ragged.max_length**2 <= _MAX_PADDED_PAIRS:
        return PaddedAdjacency(nodes, topology)
    if kernels is None or (
        ragged.max_length > MAX_STORED_NEIGHBOURS and topology.stride.max() > MAX_STORED_NEIGHBOURS
    ):
        return TiledAdjacency(nodes, topology)
    return BlockAdjacency(nodes, topology, kernels)
