"""Matrix products of any size and stride, from a dialogue's block to a whole linear layer."""

import math
from functools import cache
from itertools import cycle
from typing import Any

import numpy as np
import torch
from numba import boolean, float32, int64, prange, void
from torch import Tensor

from . import blas, simd
from .launch import array, device_function, empty, kernel, num_parts, region, share
from .simd import LANES, PANEL_COLUMNS, PANEL_DEPTH, ROWS, VECTORS

Array = np.ndarray

_MATRIX = float32[:, :]
_ROWS_WORTH_PACKING = 30
_ROWS_PER_PASS = 384  # few enough that they and their results stay in cache
# Narrow vectors make narrow panels, and on large operands our kernel then waits for memory.
_SIZE_FOR_BLAS = 2**19 if LANES < 16 else math.inf
_to_and_fro = cycle([False, True])
NO_BIAS = np.empty(0, np.float32)


@device_function(void(_MATRIX, _MATRIX, _MATRIX, float32, boolean))
def multiply(out: Array, a: Array, b: Array, scale: float, add: bool) -> None:
    """`out = scale * a @ b`, plus `out` if `add`, on one thread.

    `out` has contiguous rows, and `b` contiguous rows or columns.
    """
    (rows, columns), depth = out.shape, a.shape[1]
    out_at, a_at, b_at = np.int64(out.ctypes.data), np.int64(a.ctypes.data), np.int64(b.ctypes.data)
    out_stride, (a_stride, a_step), (b_stride, b_step) = out.strides[0], a.strides, b.strides
    transposed = b_step != 4 and columns > 1
    panel, panel_stride = simd.allocate_panel(), 4 * PANEL_COLUMNS

    for first in range(0, depth, PANEL_DEPTH):
        span, column = min(PANEL_DEPTH, depth - first), 0
        while column < columns:
            # Even panels, since a last one of a single vector would run at half speed.
            vectors = (columns - column + LANES - 1) // LANES
            panels = (vectors + VECTORS - 1) // VECTORS
            width = min((vectors + panels - 1) // panels * LANES, columns - column)

            right, right_stride = b_at + first * b_stride + column * b_step, b_stride
            if transposed:
                for j in range(0, width, LANES):
                    for k in range(0, span, LANES):
                        target = panel + k * panel_stride + 4 * j
                        source = right + j * b_step + 4 * k
                        simd.copy_transposed(target, source, b_step, width - j, span - k)
                right, right_stride = panel, panel_stride
            elif rows >= _ROWS_WORTH_PACKING:
                for k in range(span):
                    for j in range(0, width, LANES):
                        target = panel + k * panel_stride + 4 * j
                        simd.copy_vector(target, right + k * b_stride + 4 * j, width - j)
                right, right_stride = panel, panel_stride

            for row in range(0, rows, ROWS):
                result = (out_at + row * out_stride + 4 * column, out_stride)
                left = (a_at + row * a_stride + first * a_step, a_stride, a_step)
                sizes = (rows - row, width, span, scale, add or first > 0)
                simd.multiply_tile(result + left + (right, right_stride) + sizes)
            column += width


def _matmul_on_threads(out: Array, a: Array, b: Array, bias: Array, parts: int) -> None:
    for part in prange(parts):
        top, bottom, left, right = region(out.shape[0], out.shape[1], part, parts)
        for start in range(top, bottom, _ROWS_PER_PASS):
            stop = min(start + _ROWS_PER_PASS, bottom)
            if len(bias):
                for row in range(start, stop):
                    target, source = out[row][left:right], bias[left:right]
                    for column in range(right - left):
                        target[column] = source[column]
            result = out[start:stop, left:right]
            multiply(result, a[start:stop], b[:, left:right], 1.0, len(bias) > 0)


@cache
def _matmul() -> Any:
    # One signature for every memory layout, or each would be compiled separately.
    return kernel(_matmul_on_threads, void(_MATRIX, _MATRIX, _MATRIX, float32[::1], int64))


def matmul_into(out: Array, a: Array, b: Array, bias: Array = NO_BIAS) -> Array:
    if max(b.size, out.size) >= _SIZE_FOR_BLAS and blas.takes(out, a, b):
        blas.product_into(out, a, b)
        return np.add(out, bias, out=out) if len(bias) else out
    if 4 not in b.strides:
        b = np.ascontiguousarray(b)
    parts = num_parts()
    _matmul()(out, a, b, bias, parts)
    return out


def matmul(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a @ b + bias`."""
    offsets = NO_BIAS if bias is None else array(bias.contiguous())
    return torch.from_numpy(matmul_into(empty(len(a), b.size(1)), array(a), array(b), offsets))


def _batched_on_threads(out: Array, a: Array, b: Array, backwards: bool, parts: int) -> None:
    for part in prange(parts):
        first, last = share(len(out), part, parts)
        for index in range(first, last):
            each = first + last - 1 - index if backwards else index
            for start in range(0, out.shape[1], _ROWS_PER_PASS):
                rows = slice(start, start + _ROWS_PER_PASS)
                multiply(out[each, rows], a[each, rows], b[each], 1.0, False)


@cache
def _batched() -> Any:
    return kernel(_batched_on_threads, void(*[float32[:, :, :]] * 3, boolean, int64))


def batched_matmul(a: Tensor, b: Tensor) -> Tensor:
    """A thread takes whole matrices, so that it reads each from end to end.

    Calls go to and fro, so that a recurrence starts with the weights that are still in the cache.
    """
    out = empty(*a.shape[:2], b.size(2))
    b = b if 1 in b.stride()[1:] else b.contiguous()
    _batched()(out, array(a), array(b), next(_to_and_fro), num_parts())
    return torch.from_numpy(out)
