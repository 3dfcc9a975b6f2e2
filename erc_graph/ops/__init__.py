"""Differentiable operators over ragged sequences and their graphs."""

from .adjacency import angular_adjacency, listed_adjacency
from .backend import BACKENDS, get_backend, use_backend
from .dense import bmm, dropout, linear
from .matrix import Adjacency
from .ragged import NextRow, OneSequence, Ragged
from .recurrent import recurrent
from .sparse import EdgeAdjacency, SparsePattern, normalize_edges
from .topology import EdgeList, Topology, neighbours
from .tracing import is_tracing

__all__ = [
    "BACKENDS",
    "Adjacency",
    "EdgeAdjacency",
    "EdgeList",
    "NextRow",
    "OneSequence",
    "Ragged",
    "SparsePattern",
    "Topology",
    "angular_adjacency",
    "bmm",
    "dropout",
    "get_backend",
    "is_tracing",
    "linear",
    "listed_adjacency",
    "neighbours",
    "normalize_edges",
    "recurrent",
    "use_backend",
]
