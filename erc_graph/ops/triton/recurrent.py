"""LSTM and GRU recurrences: one program runs a whole sequence in one direction.

A step's vector passes through memory, so that all threads can multiply it by their part of the
weight, which stays in the cache. What is saved is `[directions, rows, ...]`, as `outer_sums` needs.
"""

# Triton unrolls tuples of one item a gate, whose changing lengths mypy cannot follow.
# mypy: disable-error-code="assignment, misc"

from functools import cache

import triton
import triton.language as tl
from torch import Tensor

from ..ragged import Ragged
from .launch import check_device, kernel
from .outer import outer_sums

# An LSTM saves its four gates and its previous cell; a GRU its three and the candidate's carry.
_SAVED = tl.constexpr(5)


@cache
def _constants(cell: str, hidden: int) -> tuple[int, ...]:
    units = max(triton.next_power_of_2(hidden), 32)
    return cell == "lstm", hidden, units, min(max(4096 // units, 4), 32)


def recurrent_forward(
    cell: str, ragged: Ragged, inputs: Tensor, weight: Tensor, bias: Tensor
) -> tuple[Tensor, tuple[Tensor, ...]]:
    rows, (directions, _, hidden) = ragged.num_rows, weight.shape
    ptr = ragged.device_ptr
    check_device(inputs.device, ptr, weight, bias)
    out = inputs.new_empty(rows, directions, hidden)
    previous = inputs.new_empty(directions, rows, hidden)
    gates = inputs.new_empty(directions, rows, _SAVED.value, hidden)
    tensors = (ptr, inputs, weight, bias, out, previous, gates)
    _recurrence((len(ragged), directions, 1), tensors, (rows,), _constants(cell, hidden))
    return out, (ptr, previous, gates)


def recurrent_backward(
    cell: str,
    ragged: Ragged,
    grad: Tensor,
    weight: Tensor,
    ptr: Tensor,
    previous: Tensor,
    gates: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    rows, (directions, width, hidden) = ragged.num_rows, weight.shape
    grad_inputs = grad.new_empty(rows, directions, width)
    grad_carried = grad.new_empty(directions, rows, width)
    tensors = (ptr, grad, weight, previous, gates, grad_inputs, grad_carried)
    _recurrence_gradient((len(ragged), directions, 1), tensors, (rows,), _constants(cell, hidden))
    return grad_inputs, *outer_sums(grad_carried, previous, "tf32x3")


@triton.jit
def _sigmoid(x: tl.tensor) -> tl.tensor:
    return 1 / (1 + tl.exp(-x))


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 / (1 + tl.exp(-2 * x)) - 1


@triton.jit
def _walk(ptr: tl.tensor, backwards: tl.tensor) -> tuple:
    """The first row of this program's sequence, the row to stop at, and the step between rows."""
    begin, end = tl.load(ptr + tl.program_id(0)), tl.load(ptr + tl.program_id(0) + 1)
    step = tl.where(backwards, -1, 1)
    return tl.where(backwards, end - 1, begin), tl.where(backwards, begin - 1, end), step


@kernel(num_warps=8, num_stages=1)
def _recurrence(
    ptr: tl.tensor,
    inputs: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    previous: tl.tensor,
    gates: tl.tensor,
    num_rows: tl.int64,
    LSTM: tl.constexpr,
    HIDDEN: tl.constexpr,
    UNITS: tl.constexpr,
    INNER: tl.constexpr,
) -> None:
    GATES: tl.constexpr = 3 + LSTM
    direction, unit = tl.program_id(1), tl.arange(0, UNITS)
    real = unit < HIDDEN
    weight += (direction * GATES * HIDDEN + unit[:, None]) * HIDDEN
    bias += direction * GATES * HIDDEN + unit
    h = tl.full([UNITS], 0, tl.float32)
    c = tl.full([UNITS], 0, tl.float32)
    row, stop, step = _walk(ptr, direction == 1)
    while row != stop:
        given, own = row * tl.num_programs(1) + direction, direction * num_rows + row
        tl.store(previous + own * HIDDEN + unit, h, real)
        x, b, sums = (), (), ()
        for gate in tl.static_range(GATES):
            x += (tl.load(inputs + (given * GATES + gate) * HIDDEN + unit, real, 0),)
            b += (tl.load(bias + gate * HIDDEN, real, 0),)
            sums += (tl.full([UNITS, INNER], 0, tl.float32),)
        tl.debug_barrier()
        for first in tl.range(0, HIDDEN, INNER, loop_unroll_factor=4):
            inner = (first + tl.arange(0, INNER))[None, :]
            before = tl.load(previous + own * HIDDEN + inner, inner < HIDDEN, 0)
            added = ()
            for gate in tl.static_range(GATES):
                at = weight + gate * HIDDEN * HIDDEN + inner
                added += (sums[gate] + before * tl.load(at, real[:, None] & (inner < HIDDEN), 0),)
            sums = added
        carried = ()
        for gate in tl.static_range(GATES):
            carried += (tl.sum(sums[gate], 1) + b[gate],)

        if LSTM:
            admit, forget = _sigmoid(x[0] + carried[0]), _sigmoid(x[1] + carried[1])
            candidate, emit = _tanh(x[2] + carried[2]), _sigmoid(x[3] + carried[3])
            saved = (admit, forget, candidate, emit, c)
            c = forget * c + admit * candidate
            h = emit * _tanh(c)
        else:
            reset, update = _sigmoid(x[0] + carried[0]), _sigmoid(x[1] + carried[1])
            candidate = _tanh(x[2] + reset * carried[2])
            saved = (reset, update, candidate, carried[2])
            h = candidate + update * (h - candidate)
        for index in tl.static_range(GATES + 1):
            tl.store(gates + (own * _SAVED + index) * HIDDEN + unit, saved[index], real)
        tl.store(out + given * HIDDEN + unit, h, real)
        row += step


@triton.jit
def _load_step(
    grad: tl.tensor,
    gates: tl.tensor,
    row: tl.tensor,
    stop: tl.tensor,
    num_rows: tl.tensor,
    GATES: tl.constexpr,
    HIDDEN: tl.constexpr,
    UNITS: tl.constexpr,
) -> tuple:
    """A row's output gradient and saved values, fetched a step early to hide the wait."""
    direction, unit = tl.program_id(1), tl.arange(0, UNITS)
    real = unit < tl.where(row != stop, HIDDEN, 0)
    gates += (direction * num_rows + row) * _SAVED * HIDDEN + unit
    saved = ()
    for index in tl.static_range(GATES + 1):
        saved += (tl.load(gates + index * HIDDEN, real, 0),)
    return tl.load(grad + (row * tl.num_programs(1) + direction) * HIDDEN + unit, real, 0), saved


@kernel(num_warps=8, num_stages=1)
def _recurrence_gradient(
    ptr: tl.tensor,
    grad: tl.tensor,
    weight: tl.tensor,
    previous: tl.tensor,
    gates: tl.tensor,
    grad_inputs: tl.tensor,
    grad_carried: tl.tensor,
    num_rows: tl.int64,
    LSTM: tl.constexpr,
    HIDDEN: tl.constexpr,
    UNITS: tl.constexpr,
    INNER: tl.constexpr,
) -> None:
    GATES: tl.constexpr = 3 + LSTM
    WIDTH: tl.constexpr = GATES * HIDDEN
    UNROLL: tl.constexpr = min((WIDTH + INNER - 1) // INNER, 16)
    direction, unit = tl.program_id(1), tl.arange(0, UNITS)
    real = unit < HIDDEN
    weight += direction * WIDTH * HIDDEN + unit[None, :]
    grad_h = tl.full([UNITS], 0, tl.float32)
    grad_c = tl.full([UNITS], 0, tl.float32)
    row, stop, step = _walk(ptr, direction == 0)
    grad_out, saved = _load_step(grad, gates, row, stop, num_rows, GATES, HIDDEN, UNITS)
    while row != stop:
        given, own = row * tl.num_programs(1) + direction, direction * num_rows + row
        grad_h += grad_out
        if LSTM:
            admit, forget, candidate, emit, c = saved
            squashed = _tanh(forget * c + admit * candidate)
            grad_c += grad_h * emit * (1 - squashed * squashed)
            by_input = (
                grad_c * candidate * admit * (1 - admit),
                grad_c * c * forget * (1 - forget),
                grad_c * admit * (1 - candidate * candidate),
                grad_h * squashed * emit * (1 - emit),
            )
            by_carry = by_input
            grad_c *= forget
            grad_h = tl.full([UNITS], 0, tl.float32)
        else:
            reset, update, candidate, carry = saved
            h = tl.load(previous + own * HIDDEN + unit, real, 0)
            grad_candidate = grad_h * (1 - update) * (1 - candidate * candidate)
            grad_reset = grad_candidate * carry * reset * (1 - reset)
            grad_update = grad_h * (h - candidate) * update * (1 - update)
            by_input = (grad_reset, grad_update, grad_candidate)
            by_carry = (grad_reset, grad_update, grad_candidate * reset)
            grad_h *= update
        for gate in tl.static_range(GATES):
            tl.store(grad_carried + own * WIDTH + gate * HIDDEN + unit, by_carry[gate], real)
            tl.store(grad_inputs + given * WIDTH + gate * HIDDEN + unit, by_input[gate], real)

        row += step
        grad_out, saved = _load_step(grad, gates, row, stop, num_rows, GATES, HIDDEN, UNITS)
        tl.debug_barrier()
        sums = tl.full([INNER, UNITS], 0, tl.float32)
        for first in tl.range(0, WIDTH, INNER, loop_unroll_factor=UNROLL):
            inner = (first + tl.arange(0, INNER))[:, None]
            after = tl.load(grad_carried + own * WIDTH + inner, inner < WIDTH, 0)
            sums += after * tl.load(weight + inner * HIDDEN, (inner < WIDTH) & real[None, :], 0)
        grad_h += tl.sum(sums, 0)
