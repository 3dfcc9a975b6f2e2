"""Where a process computes, and whether `torchrun` or `srun` started it as one of several."""

import os
from pathlib import Path
from typing import NamedTuple

import torch

from erc_graph.errors import InputError


class Launch(NamedTuple):
    """This process's number, how many there are, and its number on its own machine."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0


def launch() -> Launch:
    """What the environment says. `torchrun` comes first, since `srun` may have started it."""
    if {"RANK", "WORLD_SIZE"} <= os.environ.keys():
        names = "RANK", "WORLD_SIZE", "LOCAL_RANK"
    # SLURM_NTASKS would also count in a batch script's one process.
    elif "SLURM_STEP_NUM_TASKS" in os.environ and not _in_interactive_step():
        names = "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"
    else:
        return Launch()
    return Launch(*(int(os.environ.get(name, 0)) for name in names))


def _in_interactive_step() -> bool:
    """Whether the task is a shell of `srun --pty`, which `nohup` hides.

    A step started from that shell inherits its variable, but its tasks read from a pipe.
    """
    stdin_of_task = Path(f"/proc/{os.environ.get('SLURM_TASK_PID')}/fd/0")
    return os.isatty(0) or ("SLURM_PTY_PORT" in os.environ and not stdin_of_task.is_fifo())


def choose_device(name: str) -> torch.device:
    """The device called `name`; `auto` is CUDA if there is one, and a launched process's own."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = ["cuda", *gpus, "cpu"] if gpus else ["cpu"]
    if name not in ("auto", *available):
        raise InputError(f"device {name!r} is not available; choose from {', '.join(available)}")
    if gpus and name in ("auto", "cuda") and (process := launch()).size > 1:
        name = gpus[process.local_rank % len(gpus)]  # SLURM may show each task only its own
    return torch.device(available[0] if name == "auto" else name)


def has_bf16(device: torch.device) -> bool:
    """Whether products are faster in bfloat16 there."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
