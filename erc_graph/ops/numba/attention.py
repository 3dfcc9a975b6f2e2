"""Attention within ragged sequences, a tile of rows at a time. No weight is stored."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numba import boolean, float32, int64, prange, uint32, void
from torch import Tensor

from ..ragged import Ragged
from .elementwise import ONE, ZERO, dropout_factor, dropout_settings, exp
from .launch import array, device_function, empty, kernel, num_parts
from .matmul import multiply

Array = np.ndarray

_TILE_ROWS = 48
_HEADS = float32[:, :, :]


@device_function()
def _softmax(scores: Array, first: int, causal: bool) -> None:
    """In place, for the rows from `first` on."""
    for i in range(len(scores)):
        row = scores[i]
        seen, most = first + i + 1 if causal else len(row), row[0]
        for j in range(seen):
            most = row[j] if row[j] > most else most
        for j in range(len(row)):
            row[j] = row[j] - most if j < seen else np.float32(-80)
    flat = scores.ravel()  # rows are too short to fill vectors
    for i in range(len(flat)):
        flat[i] = ZERO if flat[i] <= -80 else exp(flat[i])
    for row in scores:
        total = ZERO
        for j in range(len(row)):
            total += row[j]
        for j in range(len(row)):
            row[j] *= ONE / total


@device_function()
def _drop(out: Array, x: Array, place: int, seed: int, threshold: int, kept: float) -> None:
    own = uint32(seed + place * 0x632BE5AB)
    for i in range(len(x)):
        out[i] = x[i] * dropout_factor(i, own, threshold, kept)


def _attend_on_threads(
    out: Array,
    grad_key: Array,
    grad_value: Array,
    grad: Array,
    query: Array,
    key: Array,
    value: Array,
    ptr: Array,
    scale: float,
    causal: bool,
    seed: int,
    threshold: int,
    kept: float,
    parts: int,
) -> None:
    """`out` gets the result, or if `grad` has rows, the gradient of `query`."""
    heads, longest = query.shape[1], np.diff(ptr).max()
    for part in prange(parts):
        room = np.empty((2, _TILE_ROWS * longest), np.float32)
        for job in range(np.int64(part), (len(ptr) - 1) * heads, parts):
            head, begin, end = job % heads, ptr[job // heads], ptr[job // heads + 1]
            for start in range(begin, end, _TILE_ROWS):
                stop = min(start + _TILE_ROWS, end)
                last, place = stop if causal else end, start * heads + head
                q, k, v = query[start:stop, head], key[begin:last, head], value[begin:last, head]
                flat, spare = room[0][: len(q) * len(k)], room[1][: len(q) * len(k)]
                weights, other = flat.reshape(len(q), len(k)), spare.reshape(len(q), len(k))
                multiply(weights, q, k.T, scale, False)
                _softmax(weights, start - begin, causal)
                _drop(spare, flat, place, seed, threshold, kept)
                if not len(grad):
                    multiply(out[start:stop, head], other, v, ONE, False)
                    continue
                multiply(grad_value[begin:last, head], other.T, grad[start:stop, head], ONE, True)
                multiply(other, grad[start:stop, head], v.T, ONE, False)
                _drop(spare, spare, place, seed, threshold, kept)
                for i in range(len(q)):
                    weight, slope, mean = weights[i], other[i], ZERO
                    for j in range(len(k)):
                        mean += weight[j] * slope[j]
                    for j in range(len(k)):
                        weight[j] *= slope[j] - mean
                multiply(out[start:stop, head], weights, k, scale, False)
                multiply(grad_key[begin:last, head], weights.T, q, scale, True)


@cache
def _attend() -> Any:
    settings = float32, boolean, uint32, uint32, float32, int64
    return kernel(_attend_on_threads, void(*[_HEADS] * 7, int64[::1], *settings))


def attention(
    ragged: Ragged,
    scale: float,
    causal: bool,
    dropout: float,
    seed: int,
    *inputs: Tensor,
    grad: Tensor | None = None,
) -> list[Tensor]:
    """The result for a query, key and value, or given its `grad`, the gradients of those."""
    arrays = [array(x if x.stride(2) == 1 else x.contiguous()) for x in inputs]
    out = empty(*inputs[0].shape)
    backward = [out[:0]] * 3
    if grad is not None:
        backward = [np.zeros_like(out), np.zeros_like(out), array(grad.contiguous())]
    settings = scale, causal, *dropout_settings(dropout, seed), num_parts()
    _attend()(out, *backward, *arrays, ragged.ptr, *settings)
    return [*map(torch.from_numpy, [out, *backward[:2]])]
