"""The one switch that chooses how operators run."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor

from ..errors import InputError
from .tracing import is_tracing

BACKENDS = ("auto", "torch", "torch_sparse", "triton")

_chosen: list[str] = []


def _checked(name: str) -> str:
    if name not in BACKENDS:
        raise InputError(f"unknown back end {name!r}; choose from {', '.join(BACKENDS)}")
    if name == "torch_sparse" and not (find_spec("torch_sparse") and find_spec("torch_scatter")):
        raise InputError(
            "the torch_sparse back end is not installed; "
            "run: pip install --no-build-isolation '.[sparse]'"
        )
    if name == "triton" and not find_spec("triton"):
        raise InputError("the triton back end is not installed; run: pip install triton")
    return name


def get_backend() -> str:
    """The innermost `use_backend`, else the variable `ERC_GRAPH_BACKEND`, else `"auto"`."""
    return _chosen[-1] if _chosen else _checked(os.environ.get("ERC_GRAPH_BACKEND") or "auto")


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run forward passes in this block, and their backward passes, on one of `BACKENDS`."""
    _chosen.append(_checked(name))
    try:
        yield
    finally:
        _chosen.pop()


@cache
def _load(package: str) -> ModuleType | None:
    return import_module(f"{__package__}.{package}") if find_spec(package) else None


def kernels_for(x: Tensor) -> ModuleType | None:
    """The kernel package that serves tensors like `x`, or `None` for plain PyTorch."""
    if is_tracing():
        return None
    backend = get_backend()
    if x.dtype == torch.float64 or backend not in ("auto", "triton"):
        return None
    if backend == "triton":
        return _load("triton")
    if x.is_cpu and (kernels := _load("numba")) and kernels.is_usable():
        return kernels
    return _load("triton") if x.is_cuda and _runs_triton(x.get_device()) else None


@cache
def _runs_triton(device: int) -> bool:
    """The kernels need NVIDIA's TF32 units, and Triton builds its launchers with a C compiler."""
    headers = Path(sysconfig.get_path("include", "posix_prefix"), "Python.h")
    return bool(
        torch.version.cuda
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang"))
        and headers.exists()
    )
