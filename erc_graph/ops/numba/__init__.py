"""CPU kernels, compiled on first use and cached on disk. Shapes never cause a recompilation."""

from .adjacency import adjacency_backward, adjacency_forward
from .attention import attention
from .blocks import pair_products, plan, propagate
from .elementwise import dropout
from .launch import is_usable
from .layers import layers_backward, layers_forward
from .matmul import batched_matmul, matmul
from .recurrent import recurrent_backward, recurrent_forward

__all__ = [
    "adjacency_backward",
    "adjacency_forward",
    "attention",
    "batched_matmul",
    "dropout",
    "is_usable",
    "layers_backward",
    "layers_forward",
    "matmul",
    "pair_products",
    "plan",
    "propagate",
    "recurrent_backward",
    "recurrent_forward",
]
