"""Angular weights and degrees, equations 4 to 6, and their gradient."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...graph.weights import MIN_NORM, MIN_SINE
from .launch import check_device, kernel
from .tiles import NEIGHBOURS, ROWS, Plan, cells, load_links, load_tile, own_slot

_MIN_SQUARED_NORM = tl.constexpr(MIN_NORM**2)
_MIN_SQUARED_SINE = tl.constexpr(MIN_SINE**2)
_PI = tl.constexpr(math.pi)


def adjacency_forward(plan: Plan, nodes: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
    """`slopes` holds each weight's derivative by its cosine, and `1 / norm` in the own slots."""
    check_device(nodes.device, plan.table, plan.present)
    entries, slopes = nodes.new_empty(plan.num_entries), nodes.new_empty(plan.num_entries)
    _weights(plan.grid, (plan.table, plan.present, nodes, entries, slopes), (), nodes.shape[1:])
    return entries, (slopes, nodes)


def adjacency_backward(
    plan: Plan, grad: Tensor, entries: Tensor, slopes: Tensor, nodes: Tensor
) -> Tensor:
    grad_degree, grad_nodes = nodes.new_empty(nodes.shape[:2]), torch.empty_like(nodes)
    shared = (plan.table, grad, entries, grad_degree)
    _degree_gradient(plan.grid, shared, (), (nodes.size(1),))
    # Steep slopes magnify rounding here, so autocast does not lower the precision.
    constants = plan.constants(nodes.size(2))[:3]
    _node_gradient(plan.grid, (*shared, slopes, nodes, grad_nodes), (), constants)
    return grad_nodes


@triton.jit
def _inverse_norm(squares: tl.tensor) -> tl.tensor:
    total = tl.sum(squares, 1)
    return tl.where(total > _MIN_SQUARED_NORM, 1 / tl.sqrt(tl.maximum(total, _MIN_SQUARED_NORM)), 0)


@triton.jit
def _similarity(cosine: tl.tensor) -> tuple:
    """`1 - acos(cosine) / pi` and its slope in float32, with acos by Abramowitz and Stegun 4.4.46.

    `cosine` is float64, because the angle depends on its small distance from 1 or -1.
    """
    gap = tl.maximum((1 - tl.abs(cosine)).to(tl.float32), 0)
    x = tl.abs(cosine).to(tl.float32)
    series = 0.0308918810 + x * (-0.0170881256 + x * (0.0066700901 - x * 0.0012624911))
    series = 1.5707963050 + x * (
        -0.2145988016 + x * (0.0889789874 + x * (x * series - 0.0501743046))
    )
    turn = tl.sqrt(gap) * series / _PI
    slope = tl.rsqrt(tl.maximum(gap * (1 + x), _MIN_SQUARED_SINE)) / _PI
    return tl.where(cosine < 0, turn, 1 - turn), slope


@kernel(num_warps=4, num_stages=3)
def _weights(
    table: tl.tensor,
    present: tl.tensor,
    x: tl.tensor,
    entries: tl.tensor,
    slopes: tl.tensor,
    VIEWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    tile = load_tile(table, VIEWS)
    here = tl.load(present + tile.nodes, tile.real, 0) != 0
    degree = tl.full([ROWS], 0, tl.float32)
    offset = 0
    while offset < tile.num_neighbours:
        others, real, slots, linked = load_links(tile, offset, VIEWS, False)
        product = tl.full([ROWS, NEIGHBOURS], 0, tl.float64)
        own_squares = tl.full([ROWS, 32], 0, tl.float64)
        other_squares = tl.full([NEIGHBOURS, 32], 0, tl.float64)
        for first in range(0, CHANNELS, 32):
            at, inside = cells(tile.nodes, tile.real, first, 32, CHANNELS)
            own = tl.load(x + at, inside, 0).to(tl.float64)
            at, inside = cells(others, real, first, 32, CHANNELS)
            other = tl.load(x + at, inside, 0).to(tl.float64)
            product += tl.dot(own, tl.trans(other), out_dtype=tl.float64)
            own_squares += own * own
            other_squares += other * other
        inverse = _inverse_norm(own_squares)
        weight, slope = _similarity(
            product * inverse[:, None] * _inverse_norm(other_squares)[None, :]
        )

        there = tl.load(present + others, real, 0) != 0
        loop = tile.nodes[:, None] == others[None, :]
        factor = tl.where(others % VIEWS == tl.program_id(1), 1.0, tile.gamma)[None, :]
        factor = tl.where(here[:, None] & there[None, :] & ~loop, factor, 0)
        weight = tl.where(loop, 1, factor * weight)
        tl.store(entries + slots, weight, linked)
        tl.store(slopes + slots, factor * slope, linked)
        tl.store(slopes + own_slot(tile.nodes, VIEWS), inverse.to(tl.float32), tile.real)
        degree += tl.sum(tl.where(linked, weight, 0), 1)
        offset += NEIGHBOURS
    tl.store(
        entries + own_slot(tile.nodes, VIEWS), tl.rsqrt(tl.where(tile.real, degree, 1)), tile.real
    )


@kernel(num_warps=4)
def _degree_gradient(
    table: tl.tensor, grad: tl.tensor, entries: tl.tensor, out: tl.tensor, VIEWS: tl.constexpr
) -> None:
    tile = load_tile(table, VIEWS)
    total = tl.full([ROWS, NEIGHBOURS], 0, tl.float32)
    offset = 0
    while offset < tile.num_neighbours:
        for outgoing in tl.static_range(2):
            others, real, slots, linked = load_links(tile, offset, VIEWS, outgoing)
            scale = tl.load(entries + own_slot(others, VIEWS), real, 0)[None, :]
            total += tl.load(grad + slots, linked, 0) * tl.load(entries + slots, linked, 0) * scale
        offset += NEIGHBOURS
    own = tl.load(entries + own_slot(tile.nodes, VIEWS), tile.real, 0)
    tl.store(out + tile.nodes, -0.5 * own * own * own * tl.sum(total, 1), tile.real)


@kernel(num_warps=8, maxnreg=128)
def _node_gradient(
    table: tl.tensor,
    grad: tl.tensor,
    entries: tl.tensor,
    grad_degree: tl.tensor,
    slopes: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    VIEWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    HELD: tl.constexpr,
) -> None:
    tile = load_tile(table, VIEWS)
    own_scale = tl.load(entries + own_slot(tile.nodes, VIEWS), tile.real, 0)[:, None]
    own_inverse = tl.load(slopes + own_slot(tile.nodes, VIEWS), tile.real, 0)[:, None]
    own_degree = tl.load(grad_degree + tile.nodes, tile.real, 0)[:, None]
    radial = tl.full([ROWS], 0, tl.float32)
    for first in range(0, CHANNELS, HELD):
        grad_unit = tl.full([ROWS, HELD], 0, tl.float32)
        offset = 0
        while offset < tile.num_neighbours:
            others, real, slots, linked = load_links(tile, offset, VIEWS, False)
            scale = own_scale * tl.load(entries + own_slot(others, VIEWS), real, 0)[None, :]
            incoming = tl.load(grad + slots, linked, 0) * scale + own_degree
            grad_cosine = incoming * tl.load(slopes + slots, linked, 0)
            others, real, slots, linked = load_links(tile, offset, VIEWS, True)
            other_degree = tl.load(grad_degree + others, real, 0)[None, :]
            outgoing = tl.load(grad + slots, linked, 0) * scale + other_degree
            grad_cosine += outgoing * tl.load(slopes + slots, linked, 0)
            grad_cosine *= tl.load(slopes + own_slot(others, VIEWS), real, 0)[None, :]
            there, known = cells(others, real, first, HELD, CHANNELS)
            grad_unit += tl.dot(grad_cosine, tl.load(x + there, known, 0), input_precision="tf32x3")
            offset += NEIGHBOURS
        at, inside = cells(tile.nodes, tile.real, first, HELD, CHANNELS)
        radial += tl.sum(grad_unit * tl.load(x + at, inside, 0) * own_inverse, 1)
        tl.store(out + at, grad_unit, inside)

    # Scaling a vector changes no angle, so the part of the gradient along it goes.
    tl.debug_barrier()
    for first in range(0, CHANNELS, HELD):
        at, inside = cells(tile.nodes, tile.real, first, HELD, CHANNELS)
        along = radial[:, None] * tl.load(x + at, inside, 0) * own_inverse
        tl.store(out + at, (tl.load(out + at, inside, 0) - along) * own_inverse, inside)
