"""GPU kernels for `ops.blocks` and `ops.recurrent`.

Only widths and the number of views are compile-time constants, so new lengths compile nothing.
Each output has one writer, so results repeat exactly. Some releases of Triton's interpreter fail on
a `range` with run-time bounds, and on a mask that joins a scalar to a block, so neither is used.
"""

from .adjacency import adjacency_backward, adjacency_forward
from .layers import layers_backward, layers_forward
from .propagation import pair_products, propagate
from .recurrent import recurrent_backward, recurrent_forward
from .tiles import plan

__all__ = [
    "adjacency_backward",
    "adjacency_forward",
    "layers_backward",
    "layers_forward",
    "pair_products",
    "plan",
    "propagate",
    "recurrent_backward",
    "recurrent_forward",
]
