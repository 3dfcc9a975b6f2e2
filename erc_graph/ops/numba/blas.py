"""Large products by SciPy's BLAS, called from the threads that PyTorch and Numba share.

Left to its own threads, it would fight theirs for the cores and lose more than it gains.
"""

import ctypes
from contextlib import nullcontext
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import float32, int64, prange, void
from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController

from .launch import kernel, num_parts, region

Array = np.ndarray

_THIN = 64


def _on_threads(sgemm: Any, out: Array, a: Array, b: Array, parts: int) -> None:
    # BLAS reads by columns, so it is asked for the transpose, `b.T @ a.T`.
    turned = np.array([ord("N" if x.strides[1] == 4 else "T") for x in (b, a)], np.uint8)
    steps = np.array([max(x.strides) // 4 for x in (b, a, out)], np.int32)
    factors = np.array([1, 0], np.float32)
    for part in prange(parts):
        top, bottom, left, right = region(out.shape[0], out.shape[1], part, parts)
        sizes = np.array([right - left, bottom - top, len(b)], np.int32)
        sgemm(
            turned.ctypes, turned[1:].ctypes, sizes.ctypes, sizes[1:].ctypes, sizes[2:].ctypes,
            factors.ctypes, b[:, left:].ctypes, steps.ctypes, a[top:].ctypes, steps[1:].ctypes,
            factors[1:].ctypes, out[top:, left:].ctypes, steps[2:].ctypes,
        )  # fmt: skip


@cache
def _loaded() -> tuple[Any, Any, ThreadpoolController]:
    address = get_cython_function_address("scipy.linalg.cython_blas", "sgemm")
    sgemm = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 13)(address)
    compiled = kernel(_on_threads, void(numba.typeof(sgemm), *[float32[:, :]] * 3, int64))
    return compiled, sgemm, ThreadpoolController().select(user_api="blas")


def takes(out: Array, a: Array, b: Array) -> bool:
    """It needs contiguous operands, and on a thin one would spend its time copying the other."""
    return out.flags.c_contiguous and all(x.flags.forc and min(x.shape) >= _THIN for x in (a, b))


def product_into(out: Array, a: Array, b: Array) -> None:
    """`out = a @ b`, for arrays that it `takes`."""
    compiled, sgemm, libraries = _loaded()
    # If another thread holds them at one, restoring that count would leave them there for good.
    is_held = all(library.num_threads == 1 for library in libraries.lib_controllers)
    with nullcontext() if is_held else libraries.limit(limits=1):
        compiled(sgemm, out, a, b, num_parts())
