"""The fast route: weights stored once a step as ragged dense blocks, and kernels over them.

A kernel package (`numba` for CPUs, `triton` for GPUs) provides the functions called here, over
contiguous float32 tensors. `entries` is laid out as `Topology` describes.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .autograd import call
from .matrix import Adjacency
from .topology import Topology


def as_kernel_input(x: Tensor) -> Tensor:
    return x if x.dtype == torch.float32 and x.is_contiguous() else x.float().contiguous()


class _Entries(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: ModuleType, plan: Any, nodes: Tensor) -> Tensor:
        entries, saved = kernels.adjacency_forward(plan, nodes)
        ctx.kernels, ctx.plan = kernels, plan
        ctx.save_for_backward(entries, *saved)
        return entries

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_nodes = ctx.kernels.adjacency_backward(ctx.plan, grad.contiguous(), *ctx.saved_tensors)
        return None, None, grad_nodes


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: ModuleType, plan: Any, entries: Tensor, x: Tensor) -> Tensor:
        ctx.kernels, ctx.plan = kernels, plan
        ctx.save_for_backward(entries, x)
        return kernels.propagate(plan, entries, x)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (entries, x), grad = ctx.saved_tensors, grad.contiguous()
        grad_x = ctx.kernels.propagate(ctx.plan, entries, grad, transposed=True)
        return None, None, ctx.kernels.pair_products(ctx.plan, grad, x), grad_x


class _Layers(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        kernels: ModuleType,
        plan: Any,
        settings: tuple[float, Sequence[float], float],
        keep: bool,
        entries: Tensor,
        x0: Tensor,
        *weights: Tensor,
    ) -> Tensor:
        out, saved = kernels.layers_forward(plan, entries, x0, weights, *settings, keep)
        ctx.kernels, ctx.plan, ctx.settings, ctx.depth = kernels, plan, settings, len(weights)
        if keep:
            ctx.save_for_backward(entries, *weights, out, *saved)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        entries, *rest = ctx.saved_tensors
        weights, saved = rest[: ctx.depth], rest[ctx.depth :]
        grad_entries, grad_x0, grad_weights = ctx.kernels.layers_backward(
            ctx.plan, grad.contiguous(), entries, weights, *ctx.settings, *saved
        )
        return None, None, None, None, grad_entries, grad_x0, *grad_weights


class BlockAdjacency(Adjacency):
    def __init__(self, nodes: Tensor, topology: Topology, kernels: ModuleType) -> None:
        super().__init__(topology.present.numel())
        self.kernels, self.plan, self.shape = kernels, kernels.plan(topology), nodes.shape[:2]
        self.entries = call(_Entries, kernels, self.plan, as_kernel_input(nodes))

    def _checked(self, x: Tensor) -> Tensor:
        if x.shape[:-1] not in (self.shape, (self.num_nodes,)):
            raise ValueError(f"expected features for {list(self.shape)} nodes, got {list(x.shape)}")
        return as_kernel_input(x if x.dim() == 3 else x.unflatten(0, self.shape))

    def propagate(self, x: Tensor) -> Tensor:
        out = call(_Propagate, self.kernels, self.plan, self.entries, self._checked(x))
        return out.view(x.shape)

    def gcnii_layers(
        self,
        x0: Tensor,
        weights: Sequence[Tensor],
        alpha: float,
        betas: Sequence[float],
        dropout: float,
    ) -> Tensor:
        """Dropout, equation 7 and ReLU once for each of `weights`, as one autograd node."""
        if any(weight.shape != (x0.size(-1),) * 2 for weight in weights):
            raise ValueError(f"got {x0.size(-1)} channels for weights of {list(weights[0].shape)}")
        return call(
            _Layers,
            self.kernels,
            self.plan,
            (alpha, betas, dropout),
            torch.is_grad_enabled(),
            self.entries,
            self._checked(x0),
            *map(as_kernel_input, weights),
        )
