"""The processes that train one model together, and how they wait for each other."""

import itertools
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import torch
import torch.distributed as dist
from lightning.pytorch.plugins.environments import SLURMEnvironment

from erc_graph.devices import launch
from erc_graph.errors import InputError

logger = logging.getLogger(__name__)

# A process that ends closes its connections, which the others notice at once. These limits are
# for one that hangs; the longer is for waiting while the first extracts.
TIMEOUT, LONG_TIMEOUT = timedelta(minutes=10), timedelta(days=7)


_meetings = itertools.count()


@dataclass
class Ranks:
    """This process among its peers. By default it has none, and no method waits."""

    rank: int = 0
    size: int = 1
    patient_group: Any = None

    def gather[T](self, value: T) -> list[T]:
        """Every process's value, in the order of their ranks."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def from_first[T](self, value: T) -> T:
        """The first process's value."""
        values = [value]
        if self.size > 1:
            dist.broadcast_object_list(values, 0, self.patient_group)
        return values[0]

    def wait(self) -> None:
        """Return once every process is here, however long that takes."""
        if self.size > 1:
            dist.barrier(self.patient_group)

    @contextmanager
    def first_then_rest(self) -> Iterator[None]:
        """The first process runs the block alone, so that the rest find its caches filled."""
        if self.rank:
            self.wait()
        yield
        if not self.rank:
            self.wait()
        self.wait()


ALONE = Ranks()


@contextmanager
def joined(device: torch.device, distributed: bool = True) -> Iterator[Ranks]:
    """Meet the processes that were launched with this one. All but the first fall silent."""
    rank, size, _ = launch()
    if size == 1 or not distributed:
        yield ALONE
        return
    ranks, ours = Ranks(rank, size), not dist.is_initialized()
    log = logging.getLogger("erc_graph")
    level = log.level
    log.setLevel(logging.ERROR if rank else level)
    logger.info("Training on %d processes", size)
    try:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if ours:
            # The store outlives a meeting, and would hand out the addresses of the last one.
            name = f"erc_graph/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_meetings)}"
            store = dist.PrefixStore(name, _store(rank, size))
            backend = dist.get_default_backend_for_device(device)
            dist.init_process_group(backend, None, TIMEOUT, size, rank, store)
        ranks.patient_group = dist.new_group(backend="gloo", timeout=LONG_TIMEOUT)
        yield ranks
    except RuntimeError as error:
        if not isinstance(error, dist.DistError) and "gloo" not in str(error):
            raise
        cause = str(error).partition("\n")[0].rpartition("] ")[2].partition(". ")[0]
        raise InputError(
            f"process {rank} of {size} lost touch with the others ({cause}); see their messages, "
            "then repeat the command"
        ) from error
    finally:
        log.setLevel(level)
        group, ranks.patient_group = ranks.patient_group, None
        if dist.is_initialized() and (ours or group):
            dist.destroy_process_group(None if ours else group)
        del group  # a traceback would keep its connections open


@cache
def _store(rank: int, size: int) -> dist.Store:
    env = os.environ
    if nodes := env.get("SLURM_STEP_NODELIST"):
        step = 101 * int(env["SLURM_JOB_ID"]) + int(env["SLURM_STEP_ID"])
        env.setdefault("MASTER_ADDR", SLURMEnvironment.resolve_root_node_address(nodes))
        env.setdefault("MASTER_PORT", str(15000 + step % 15000))
    return next(dist.rendezvous("env://", rank, size, timeout=TIMEOUT))[0]
