"""Equations 4 to 6 of MMGCN, by whichever route suits the graph."""

import torch
from torch import Tensor

from ..graph.weights import angular_similarity, unit_vectors
from .backend import kernels_for
from .blocks import BlockAdjacency
from .matrix import Adjacency
from .sparse import EdgeAdjacency, normalize_edges
from .tiled import TiledAdjacency
from .topology import EdgeList, Topology

MAX_STORED_NEIGHBOURS = 2048
"""Beyond this many links a node, weights are recomputed and not stored: memory stays linear."""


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
    topology.ragged.check(nodes)
    kernels = kernels_for(nodes)
    if kernels is None or (
        topology.ragged.max_length > MAX_STORED_NEIGHBOURS
        and topology.stride.max() > MAX_STORED_NEIGHBOURS
    ):
        return TiledAdjacency(nodes, topology)
    return BlockAdjacency(nodes, topology, kernels)
