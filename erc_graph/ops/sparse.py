"""Products over general graphs, with no edges-by-width or nodes-by-nodes buffer."""

import warnings
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch_geometric.index import index2ptr
from torch_geometric.utils import index_sort

from .backend import get_backend
from .matrix import Adjacency


class SparsePattern:
    """The edges of a graph as a matrix with a row a target and a column a source.

    Values go in and come out in the order of `edge_index`, whatever that is.
    """

    def __init__(self, edge_index: Tensor, num_nodes: int) -> None:
        self.source, self.target = edge_index[0].long(), edge_index[1].long()
        self.num_nodes = num_nodes
        if edge_index.numel() and not 0 <= edge_index.min() <= edge_index.max() < num_nodes:
            raise IndexError(f"edge_index names nodes outside 0 to {num_nodes - 1}")
        keys, order = index_sort(self.target * num_nodes + self.source)
        # Parallel edges share a cell of the matrix.
        cells, cell = keys.unique_consecutive(return_inverse=True)
        self.cell = torch.empty_like(cell).index_copy_(0, order, cell)
        self.rowptr, self.columns = index2ptr(cells // num_nodes, num_nodes), cells % num_nodes

    @cached_property
    def transposed(self) -> SparsePattern:
        return SparsePattern(torch.stack([self.target, self.source]), self.num_nodes)

    def matmul(self, values: Tensor, x: Tensor) -> Tensor:
        """For each node, the sum over its incoming edges of `values * x[source]`."""
        dtype = torch.promote_types(x.dtype, torch.float32)
        with torch.autocast(x.device.type, enabled=False):
            if get_backend() != "torch_sparse":
                return _Matmul.apply(self, values.to(dtype), x.to(dtype)).to(x.dtype)
            from torch_sparse import SparseTensor

            matrix = SparseTensor(
                rowptr=self.rowptr,
                col=self.columns,
                value=self.cell_values(values.to(dtype)),
                sparse_sizes=(self.num_nodes, self.num_nodes),
                is_sorted=True,
            )
            return matrix.matmul(x.to(dtype)).to(x.dtype)

    def dot(self, at_target: Tensor, at_source: Tensor) -> Tensor:
        """For each edge, `at_target[target] . at_source[source]`."""
        with torch.autocast(at_target.device.type, enabled=False):
            return _Dot.apply(self, at_target, at_source)

    def cell_values(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(self.columns)).index_add_(0, self.cell, values)

    def csr(self, cell_values: Tensor) -> Tensor:
        size = (self.num_nodes, self.num_nodes)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return torch.sparse_csr_tensor(
                self.rowptr, self.columns, cell_values, size, check_invariants=False
            )


class EdgeAdjacency(Adjacency):
    """A matrix whose entries are listed."""

    def __init__(self, pattern: SparsePattern, edge_weight: Tensor) -> None:
        super().__init__(pattern.num_nodes)
        self.pattern, self.edge_weight = pattern, edge_weight

    def propagate(self, x: Tensor) -> Tensor:
        return self.pattern.matmul(self.edge_weight, x.flatten(0, -2)).view(x.shape)


class _Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: SparsePattern, values: Tensor, x: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values, x)
        return pattern.csr(pattern.cell_values(values)) @ x.contiguous()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (values, x), (_, wants_values, wants_x) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            None,
            ctx.pattern.dot(grad, x) if wants_values else None,
            ctx.pattern.transposed.matmul(values, grad) if wants_x else None,
        )


class _Dot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: SparsePattern, at_target: Tensor, at_source: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(at_target, at_source)
        zeros = pattern.csr(at_target.new_zeros(len(pattern.columns)))
        products = torch.sparse.sampled_addmm(
            zeros, at_target.contiguous(), at_source.contiguous().T
        )
        return products.values().index_select(0, pattern.cell)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        at_target, at_source = ctx.saved_tensors
        pattern = ctx.pattern
        return None, pattern.matmul(grad, at_source), pattern.transposed.matmul(grad, at_target)


def normalize_edges(edge_index: Tensor, edge_weight: Tensor, num_nodes: int) -> Tensor:
    """The weights of `D^-1/2 A D^-1/2`, where D sums each node's incoming weights."""
    source, target = edge_index[0].long(), edge_index[1].long()
    if get_backend() == "torch_sparse":
        from torch_scatter import scatter_sum

        degree = scatter_sum(edge_weight, target, dim_size=num_nodes)
    else:
        degree = edge_weight.new_zeros(num_nodes).index_add(0, target, edge_weight)
    isolated = degree == 0
    scale = degree.masked_fill(isolated, 1).rsqrt().masked_fill(isolated, 0)
    return scale.index_select(0, source) * edge_weight * scale.index_select(0, target)
