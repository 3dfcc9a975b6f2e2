"""Angular weights and their normalisation, forward and backward."""

import math

import numpy as np
import torch
from numba import float32, prange
from torch import Tensor

from ...graph.weights import MIN_NORM, MIN_SINE, NEARLY_PARALLEL
from .blocks import (
    FIRST,
    FUTURE,
    LAST,
    ORIGIN,
    PAST,
    SEQUENCE,
    SIZE,
    START,
    STOP,
    STRIDE,
    Plan,
    pair_products,
    propagate_into,
)
from .elementwise import ONE, ZERO
from .launch import array, device_function, empty, kernel, share

Array = np.ndarray

# acos(c) / (pi * sqrt(1 - c)) is smooth on [0, 1], and this polynomial is within 1e-8 of it.
_ACOS_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(lambda c: np.arccos(c) / np.sqrt(1 - c) / np.pi, 7, [0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .astype(np.float32)
)


@device_function()
def _similarity(cosine: float, gap: float) -> tuple[float, float]:
    """The angular similarity and its slope, given `gap = 1 - |cosine|`."""
    series = ZERO
    for coefficient in _ACOS_SERIES:
        series = series * (ONE - gap) + coefficient
    angle = np.sqrt(max(gap, ZERO)) * series
    sine = np.sqrt(max(gap * (float32(2) - gap), float32(MIN_SINE**2)))
    return ONE - angle if cosine >= 0 else angle, float32(1 / math.pi) / sine


@device_function()
def _exact_similarity(cosine: float, a: Array, b: Array) -> tuple[float, float]:
    """As `_similarity`, but from the chord between unit vectors where the cosine will not do."""
    if abs(cosine) <= NEARLY_PARALLEL:
        return _similarity(cosine, ONE - abs(cosine))
    sign, chord = ONE if cosine > 0 else -ONE, ZERO
    for c in range(len(a)):
        difference = a[c] - sign * b[c]
        chord += difference * difference
    return _similarity(cosine, float32(0.5) * chord)


@device_function()
def _row_origin(tile: Array, view: int, row: int) -> int:
    return tile[ORIGIN] + view * tile[SIZE] + row * tile[STRIDE]


@kernel
def _unit_vectors(unit: Array, inverse_norm: Array, nodes: Array, parts: int) -> None:
    for part in prange(parts):
        rows, views, channels = nodes.shape
        start, stop = share(rows, part, parts)
        for row in range(start, stop):
            for view in range(views):
                source, target, square = nodes[row, view], unit[row, view], ZERO
                for c in range(channels):
                    square += source[c] * source[c]
                factor = ZERO if square <= MIN_NORM**2 else ONE / np.sqrt(square)
                inverse_norm[row, view] = factor
                for c in range(channels):
                    target[c] = factor * source[c]


@kernel
def _weigh(
    entries: Array,
    slopes: Array,
    scale: Array,
    cosines: Array,
    unit: Array,
    present: Array,
    gamma: Array,
    tiles: Array,
    bounds: Array,
) -> None:
    """Fill `entries` with A + I, `slopes` with its derivatives and `scale` with D^-1/2."""
    views = unit.shape[1]
    for part in prange(len(bounds) - 1):
        for t in range(bounds[part], bounds[part + 1]):
            tile = tiles[t]
            for row in range(tile[START], tile[STOP]):
                first = max(row - tile[PAST], tile[FIRST])
                last = min(row + tile[FUTURE] + 1, tile[LAST])
                for view in range(views):
                    origin, degree = _row_origin(tile, view, row), ZERO
                    span = slice(origin + first, origin + last)
                    cosine, weight, slope = cosines[span], entries[span], slopes[span]
                    if present[row, view]:
                        for j in range(last - first):
                            weight[j], slope[j] = _similarity(cosine[j], ONE - abs(cosine[j]))
                        for j in range(last - first):
                            if first + j == row or not present[first + j, view]:
                                weight[j] = slope[j] = 0
                            elif abs(cosine[j]) > NEARLY_PARALLEL:
                                ends = unit[row, view], unit[first + j, view]
                                weight[j], slope[j] = _exact_similarity(cosine[j], *ends)
                        for other in range(views):
                            if other != view and present[row, other]:
                                link = (row * views + view) * views + other
                                ends = unit[row, view], unit[row, other]
                                value, derivative = _exact_similarity(cosines[link], *ends)
                                entries[link] = gamma[tile[SEQUENCE]] * value
                                slopes[link] = gamma[tile[SEQUENCE]] * derivative
                                degree += entries[link]
                    weight[row - first] = 1
                    for j in range(last - first):
                        degree += weight[j]
                    scale[row, view, 0] = ONE / np.sqrt(degree)


def adjacency_forward(plan: Plan, nodes: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
    rows, views, _ = nodes.shape
    unit, inverse_norm, scale = empty(*nodes.shape), empty(rows, views), empty(rows, views, 1)
    _unit_vectors(unit, inverse_norm, array(nodes), len(plan.bounds) - 1)
    saved = tuple(map(torch.from_numpy, (unit, inverse_norm, scale)))
    cosines = array(pair_products(plan, saved[0], saved[0]))
    entries, slopes = (np.zeros(plan.num_entries, np.float32) for _ in range(2))
    _weigh(entries, slopes, scale, cosines, unit, plan.present, plan.gamma, plan.tiles, plan.bounds)
    both_scales = pair_products(plan, saved[2], saved[2])
    entries *= array(both_scales)
    return torch.from_numpy(entries), (*saved, both_scales, torch.from_numpy(slopes))


def _both_ways(plan: Plan, entries: Array, x: Array) -> Array:
    """`(E + E.T) @ x`."""
    out = propagate_into(empty(*x.shape), plan, entries, x, x)
    return propagate_into(out, plan, entries, x, out, residual_scale=1, transposed=True)


def adjacency_backward(
    plan: Plan,
    grad: Tensor,
    entries: Tensor,
    unit: Tensor,
    inverse_norm: Tensor,
    scale: Tensor,
    both_scales: Tensor,
    slopes: Tensor,
) -> Tensor:
    # A node's degree scales both its row and its column of P.
    ones = torch.ones_like(scale)
    through_degree = _both_ways(plan, array(grad) * array(entries), array(ones))
    grad_degree = torch.from_numpy(-0.5 * through_degree * array(scale) ** 2)
    grad_cosines = pair_products(plan, grad_degree, ones).addcmul_(grad, both_scales).mul_(slopes)
    grad_nodes = _both_ways(plan, array(grad_cosines), array(unit))
    _through_unit_vectors(grad_nodes, array(unit), array(inverse_norm), len(plan.bounds) - 1)
    return torch.from_numpy(grad_nodes)


@kernel
def _through_unit_vectors(grad: Array, unit: Array, inverse_norm: Array, parts: int) -> None:
    for part in prange(parts):
        rows, views, channels = unit.shape
        start, stop = share(rows, part, parts)
        for row in range(start, stop):
            for view in range(views):
                target, direction, along = grad[row, view], unit[row, view], ZERO
                for c in range(channels):
                    along += target[c] * direction[c]
                factor = inverse_norm[row, view]
                for c in range(channels):
                    target[c] = factor * (target[c] - along * direction[c])
