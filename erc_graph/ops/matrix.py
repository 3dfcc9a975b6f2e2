"""What a layer knows of a weighted graph."""

from torch import Tensor
from torch_geometric.typing import SparseTensor


class Adjacency(SparseTensor):
    """A square matrix P over nodes, in whatever form multiplies fastest.

    It has none of `SparseTensor`'s methods. PyG knows by that type which graphs to pass to a
    layer's `message_and_aggregate`.
    """

    def __init__(self, num_nodes: int) -> None:
        self.num_nodes = num_nodes

    def size(self, dim: int) -> int:
        return self.num_nodes

    def propagate(self, x: Tensor) -> Tensor:
        """`P @ x`, for `x` of shape `[rows, views, width]` or `[rows * views, width]`."""
        raise NotImplementedError

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes} nodes)"
