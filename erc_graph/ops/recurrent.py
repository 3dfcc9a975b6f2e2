"""LSTM and GRU recurrences over ragged sequences, with no padding."""

import warnings
from types import ModuleType
from typing import Any, Literal

import torch
from torch import Tensor

from .autograd import call
from .backend import kernels_for
from .blocks import as_kernel_input
from .ragged import NextRow, OneSequence, Ragged

Cell = Literal["lstm", "gru"]
GATES = {"lstm": 4, "gru": 3}


def recurrent(cell: Cell, inputs: Tensor, weight: Tensor, bias: Tensor, ragged: Ragged) -> Tensor:
    """Run `torch.nn.LSTM`'s or `torch.nn.GRU`'s recurrence from a zero state.

    Args:
        cell: Which of the two.
        inputs: `[rows, directions, gates * hidden]`, already projected. Direction 1 runs backwards.
        weight: `[directions, gates * hidden, hidden]`, applied to the previous output.
        bias: `[directions, gates * hidden]`, added to that product.
        ragged: The sequences.

    Returns:
        `[rows, directions, hidden]`.
    """
    ragged.check(inputs)
    if not inputs.shape[1:] == bias.shape == (len(weight), GATES[cell] * weight.size(2)):
        raise ValueError(f"inputs {list(inputs.shape)} do not fit a weight {list(weight.shape)}")
    if isinstance(ragged, OneSequence) and torch.compiler.is_compiling():
        return _as_scan(cell, inputs, weight, bias)
    if isinstance(ragged, NextRow):
        state = ragged.recall()
        state = _step(
            cell, weight, bias, _zero_state(weight) if state is None else state, inputs[0]
        )
        ragged.keep(state)
        return state[:1]
    kernels = kernels_for(inputs)
    if kernels is None:
        return _with_pytorch(cell, inputs, weight, bias, ragged)
    return call(_Recurrent, kernels, cell, ragged, *map(as_kernel_input, (inputs, weight, bias)))


class _Recurrent(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        kernels: ModuleType,
        cell: Cell,
        ragged: Ragged,
        inputs: Tensor,
        weight: Tensor,
        bias: Tensor,
    ) -> Tensor:
        out, saved = kernels.recurrent_forward(cell, ragged, inputs, weight, bias)
        ctx.kernels, ctx.cell, ctx.ragged = kernels, cell, ragged
        ctx.save_for_backward(weight, *saved)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads = ctx.kernels.recurrent_backward(
            ctx.cell, ctx.ragged, grad.contiguous(), *ctx.saved_tensors
        )
        return None, None, None, *grads


def _with_pytorch(
    cell: Cell, inputs: Tensor, weight: Tensor, bias: Tensor, ragged: Ragged
) -> Tensor:
    """PyTorch's own RNN. Its input weights only pick out each direction's projection."""
    directions, width, hidden = map(int, weight.shape)
    picks = torch.eye(directions * width, dtype=weight.dtype, device=weight.device).split(width)
    sides = zip(picks, weight, torch.zeros_like(bias), bias, strict=True)
    parameters = [part.clone() for side in sides for part in side]
    x = inputs.flatten(1).to(weight.dtype)

    def run(*sequences: Tensor, count: int, **layout: bool) -> Tensor:
        zeros = weight.new_zeros(directions, count, hidden)
        out, *_ = getattr(torch, cell)(
            *sequences,
            (zeros, zeros) if cell == "lstm" else zeros,
            parameters,
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=torch.is_grad_enabled() or torch.jit.is_tracing(),
            bidirectional=directions == 2,
            **layout,
        )
        return out.reshape(-1, directions, hidden)

    if isinstance(ragged, OneSequence):
        return run(x[:, None], count=1, batch_first=False)
    rows, running = ragged.by_step()
    with warnings.catch_warnings(), torch.autocast(weight.device.type, enabled=False):
        warnings.filterwarnings("ignore", "RNN module weights are not part of single")
        packed = run(x[ragged.to_device(rows)], torch.tensor(running), count=len(ragged))
    return packed[ragged.to_device(rows.argsort())]


def _zero_state(weight: Tensor) -> Tensor:
    return weight.new_zeros(2, weight.size(0), weight.size(2))


def _step(cell: Cell, weight: Tensor, bias: Tensor, state: Tensor, x: Tensor) -> Tensor:
    """One row. A state is the outputs and the cells, as `[2, directions, hidden]`."""
    h, c = state.unbind()
    carried = (weight @ h[..., None])[..., 0] + bias
    if cell == "lstm":
        admit, forget, candidate, emit = (x + carried).chunk(4, -1)
        c = forget.sigmoid() * c + admit.sigmoid() * candidate.tanh()
        h = emit.sigmoid() * c.tanh()
    else:
        reset, update, _ = (x + carried).sigmoid().chunk(3, -1)
        h = (x.chunk(3, -1)[2] + reset * carried.chunk(3, -1)[2]).tanh().lerp(h, update)
    return torch.stack([h, c])


def _as_scan(cell: Cell, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """One sequence as a loop that stays a loop: export unrolls PyTorch's RNN to one length."""
    from torch._higher_order_ops import scan

    def step(state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        state = _step(cell, weight, bias, state, x)
        return state, state[0].clone()

    def turned(x: Tensor) -> Tensor:
        return torch.cat([x[:, :1], x[:, 1:].flip(0)], 1)

    return turned(scan(step, _zero_state(weight), turned(inputs))[1])
