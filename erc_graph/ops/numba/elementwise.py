"""Dropout and activations written so that their loops vectorise, which libm calls do not."""

import math
from typing import Any

import numpy as np
import torch
from numba import float32, prange, uint32
from torch import Tensor

from .launch import array, device_function, empty, kernel, num_parts, share

Array = np.ndarray

# Plain literals would turn a kernel's float32 arithmetic into float64.
ZERO: Any = np.float32(0)
ONE: Any = np.float32(1)

_EXP_SERIES = tuple(np.float32(1 / math.factorial(n)) for n in range(7, -1, -1))
_LN2_HIGH = np.float32(355 / 512)  # Few bits, so its multiples are exact.
_LN2_LOW = np.float32(math.log(2) - 355 / 512)


@device_function(float32(float32))
def exp(x: float) -> float:
    """Constant beyond 80 on either side."""
    limit = np.float32(80)
    power = -limit if x < -limit else limit if x > limit else x
    twos = np.floor(power * np.float32(1 / math.log(2)) + np.float32(0.5))
    rest = power - twos * _LN2_HIGH - twos * _LN2_LOW
    series = ZERO
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    exponent = np.int32(twos if twos == twos else ZERO)
    return series * np.int32((exponent + 127) << 23).view(np.float32)


@device_function(float32(float32))
def sigmoid(x: float) -> float:
    return ONE / (ONE + exp(-x))


@device_function(float32(float32))
def tanh(x: float) -> float:
    return np.float32(2) * sigmoid(x + x) - ONE


@device_function(float32(uint32, uint32, uint32, float32))
def dropout_factor(index: int, seed: int, threshold: int, kept: float) -> float:
    """Zero or `kept`, from a hash of the element's index, so a mask need never be stored."""
    bits = uint32(uint32(index * 0x9E3779B1) + seed)
    bits = uint32(uint32(bits ^ (bits >> 16)) * 0x85EBCA6B) ^ seed
    bits = uint32(uint32(bits ^ (bits >> 13)) * 0xC2B2AE35)
    return kept if uint32(bits ^ (bits >> 16)) >= threshold else ZERO


def dropout_settings(p: float, seed: int) -> tuple[np.uint32, np.uint32, np.float32]:
    """The last three arguments of `dropout_factor`."""
    return np.uint32(seed), np.uint32(p * 2**32), np.float32(1 / (1 - p))


@kernel
def _dropout(out: Array, x: Array, seed: int, threshold: int, kept: float, parts: int) -> None:
    for part in prange(parts):
        start, stop = share(len(x), part, parts)
        target, source = out[start:stop], x[start:stop]
        for i in range(stop - start):
            target[i] = source[i] * dropout_factor(start + i, seed, threshold, kept)


def dropout(x: Tensor, p: float, seed: int) -> Tensor:
    out = empty(*x.shape)
    _dropout(out.reshape(-1), array(x).reshape(-1), *dropout_settings(p, seed), num_parts())
    return torch.from_numpy(out)
