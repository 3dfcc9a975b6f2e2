"""Linear maps and dropout, on kernels where those beat PyTorch's own."""

from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from .autograd import call
from .backend import kernels_for


def dense_kernels(x: Tensor) -> ModuleType | None:
    if x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu"):
        kernels = kernels_for(x)
        if hasattr(kernels, "matmul") and x.numel():
            return kernels
    return None


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernels: ModuleType, x: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        ctx.kernels = kernels
        ctx.save_for_backward(x, weight)
        return kernels.matmul(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        matmul = torch.matmul if torch.is_grad_enabled() else ctx.kernels.matmul
        x, weight = ctx.saved_tensors
        _, wants_x, wants_weight, wants_bias = ctx.needs_input_grad
        grad = grad.contiguous()
        return (
            None,
            matmul(grad, weight) if wants_x else None,
            matmul(grad.T, x) if wants_weight else None,
            grad.sum(0) if wants_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`.

    MKL leaves AVX-512 unused on AMD processors. oneDNN does not, but it compiles anew for each
    number of rows, which changes with every batch.
    """
    kernels = dense_kernels(x)
    if (
        kernels is None
        or (weight.dtype, weight.shape[1:]) != (x.dtype, x.shape[-1:])
        or (bias is not None and bias.shape != weight.shape[:1])
    ):
        return F.linear(x, weight, bias)
    if x.dim() == 2:
        return call(_Linear, kernels, x, weight, bias)
    return call(_Linear, kernels, x.reshape(-1, x.size(-1)), weight, bias).view(*x.shape[:-1], -1)


class _Batched(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: ModuleType, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return kernels.batched_matmul(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), (_, wants_a, wants_b) = ctx.saved_tensors, ctx.needs_input_grad
        return None, bmm(grad, b.mT) if wants_a else None, bmm(a.mT, grad) if wants_b else None


def bmm(a: Tensor, b: Tensor) -> Tensor:
    """As `torch.bmm`."""
    kernels = dense_kernels(a)
    if kernels is None or (b.dtype, b.shape[:-1]) != (a.dtype, a.shape[::2]):
        return torch.bmm(a, b)
    return call(_Batched, kernels, a, b)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: ModuleType, x: Tensor, p: float) -> Tensor:
        ctx.kernels, ctx.p, ctx.seed = kernels, p, draw_seed()
        return kernels.dropout(x.contiguous(), p, ctx.seed)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, ctx.kernels.dropout(grad.contiguous(), ctx.p, ctx.seed), None


def draw_seed() -> int:
    """A seed for a kernel's masks, from PyTorch's generator so that `manual_seed` governs it."""
    return int(torch.randint(2**31, (), device="cpu"))


def dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    """As `torch.nn.functional.dropout`."""
    kernels = dense_kernels(x) if training and 0 < p < 1 else None
    return F.dropout(x, p, training) if kernels is None else _Dropout.apply(kernels, x, p)


class Linear(torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Dropout(torch.nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training)
