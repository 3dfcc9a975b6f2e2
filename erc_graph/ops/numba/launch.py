"""Compiling kernels, and running them on as many threads as PyTorch uses."""

import contextlib
import hashlib
import math
import multiprocessing
import os
import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
import torch
from llvmlite.binding import get_host_cpu_name
from numba.core.codegen import get_host_cpu_features
from numba.core.cpu_options import ParallelOptions
from torch import Tensor

from erc_graph.files import is_writable

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_OTHER_PARALLEL_PASSES = ("comprehension", "reduction", "setitem", "numpy", "stencil", "fusion")
_MAPPED_ANEW = 2**22  # values

CPU_FEATURES = numba.config.CPU_FEATURES
if CPU_FEATURES is None:
    CPU_FEATURES = get_host_cpu_features()

_threads = threading.local()
_workqueue = threading.Lock()
_usable = not numba.config.DISABLE_JIT  # the kernels hold LLVM, which Python cannot run


@cache
def _cache_folder() -> str:
    """A folder for this version of the kernels, on this kind of processor.

    Numba notices changes to a kernel's own file only, and its index can hand one processor the
    code of another that compiled at the same time.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = numba.config.CACHE_DIR or platformdirs.user_cache_path("erc_graph") / "kernels"
    target = f"{numba.__version__} {numba.config.CPU_NAME or get_host_cpu_name()} {CPU_FEATURES}"
    return str(Path(root, hashlib.sha256(sources + target.encode()).hexdigest()[:16]))


def _enable_caching(compiled: Any) -> None:
    # Numba's usual place is inside the package, where the files would outlive an uninstall and
    # shadow the next installation. It would also turn there if it could not write to ours.
    if not is_writable(Path(_cache_folder())):
        return  # each process compiles
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    with contextlib.suppress(RuntimeError):  # a full disk passes for writable
        compiled.enable_caching()
    numba.config.CACHE_DIR = usual


def _compiler(signature: Any, cached: bool, **options: Any) -> Callable[[Callable], Any]:
    def decorate(function: Callable) -> Any:
        if numba.config.DISABLE_JIT:
            return function
        compiled = numba.njit(**_OPTIONS, **options)(function)
        if cached:
            _enable_caching(compiled)
        if signature is not None:
            compiled.compile(signature)
            compiled.disable_compile()
        return compiled

    return decorate


def device_function(signature: Any = None) -> Callable[[Callable], Any]:
    """Compile a function that only kernels call. With a signature, that happens on import."""
    return _compiler(signature, cached=signature is not None, no_cpython_wrapper=True)


def kernel(function: Callable, signature: Any = None) -> Any:
    """Compile a function whose `prange` loop has one iteration a thread."""
    prange_only = ParallelOptions(dict.fromkeys(_OTHER_PARALLEL_PASSES, False))
    compiled = _compiler(signature, cached=True, parallel=prange_only, nogil=True)(function)

    @wraps(function)
    def launch(*args: Any) -> None:
        if _threading_layer() in ("omp", "tbb"):
            compiled(*args)
            return
        with _workqueue:  # Numba's fallback aborts the process if two threads use it at once
            compiled(*args)

    return launch


def num_parts() -> int:
    """How many threads to split a kernel over."""
    wanted = torch.get_num_threads()
    parts = min(wanted, numba.config.NUMBA_NUM_THREADS)
    if getattr(_threads, "count", None) != parts:
        numba.set_num_threads(parts)
        # Both share one OpenMP pool, and starting Numba's side resets its size.
        torch.set_num_threads(wanted)
        _threads.count = parts
    return parts


def is_usable() -> bool:
    """False with compilation turned off, and in a fork that inherited Numba's threads."""
    return _usable


def _threading_layer() -> str | None:
    """`None` until any code in this process, or in the one it was forked from, starts threads."""
    try:
        return numba.threading_layer()
    except ValueError:
        return None


def _after_fork() -> None:
    global _usable
    _usable = _usable and _threading_layer() is None  # or Numba would abort


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
if multiprocessing.parent_process() and multiprocessing.get_start_method() == "fork":
    _after_fork()  # a worker that imports this module for the first time


def array(tensor: Tensor) -> np.ndarray:
    return (tensor.detach() if tensor.requires_grad else tensor).numpy()


def empty(*shape: int) -> np.ndarray:
    """Aligned for vectors. The system maps a large array anew, for which NumPy asks huge pages."""
    if (size := math.prod(shape)) < _MAPPED_ANEW:
        return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()
    room = np.empty(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)


@device_function()
def share(total: int, part: int, parts: int) -> tuple[int, int]:
    """The range of `total` items that one thread takes."""
    return total * part // parts, total * (part + 1) // parts


@device_function()
def region(rows: int, columns: int, part: int, parts: int) -> tuple[int, int, int, int]:
    """The rows and then the columns of a matrix that one thread takes."""
    if rows >= columns:
        top, bottom = share(rows, part, parts)
        return top, bottom, 0, columns
    left, right = share(columns, part, parts)
    return 0, rows, left, right
