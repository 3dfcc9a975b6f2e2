"""Knowing when PyTorch records a program instead of only running it."""

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode


def is_tracing() -> bool:
    """True under `torch.compile`, `torch.export`, `torch.jit.trace` and `make_fx`.

    None of them can follow a kernel: they would record its result as a constant.
    """
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or get_proxy_mode() is not None
