"""What Lightning's DDP needs in order to take the steps of a single process."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import lightning.pytorch as pl
import numpy as np
import torch
import torch.distributed as dist
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor

from erc_graph.errors import InputError
from erc_graph.nn.topicdiff.standardizer import RunningStandardizer
from erc_graph.training.ranks import Ranks
from erc_graph.training.task import Task


@contextmanager
def data_parallel(task: Task, ranks: Ranks) -> Iterator[dict[str, Any]]:
    """Arguments for the `Trainer`. Meanwhile, TopicDiff's statistics span the whole batch."""
    layers = list(task.model.modules())
    if any(isinstance(layer, torch.nn.modules.batchnorm._BatchNorm) for layer in layers):
        raise InputError(
            f"the {task.config.model} model has batch normalisation, which would see only a shard "
            "of each batch; train it in one process"
        )
    lockstep = _Lockstep()
    standardizers = [layer for layer in layers if isinstance(layer, RunningStandardizer)]
    for layer in standardizers:
        layer.pool = lockstep.pool
    strategy = DDPStrategy(cluster_environment=_Launched(ranks.rank), find_unused_parameters=True)
    try:
        yield {"strategy": strategy, "num_nodes": ranks.size, "callbacks": [lockstep]}
    finally:
        for layer in standardizers:
            layer.pool = None


class _Lockstep(pl.Callback):
    """Keeps the processes' statistics alike and their noise apart."""

    def __init__(self) -> None:
        self.counts = True
        self.on_sigterm = signal.getsignal(signal.SIGTERM)

    def pool(self, values: Tensor) -> Tensor:
        """The sum over the processes whose shards are not empty."""
        total = values * self.counts
        dist.all_reduce(total)
        return total

    def on_train_start(self, trainer: pl.Trainer, task: Any) -> None:
        # Lightning's handler starts an exchange in the middle of another, which can hang.
        signal.signal(signal.SIGTERM, self.on_sigterm)

    def on_train_epoch_start(self, trainer: pl.Trainer, task: Any) -> None:
        place = [task.config.seed, len(task.history), trainer.global_rank]
        pl.seed_everything(int(np.random.SeedSequence(place).generate_state(1)[0]), verbose=False)

    def on_train_batch_start(self, trainer: pl.Trainer, task: Any, batch: Any, index: int) -> None:
        self.counts = batch.shard.by_turns > 0

    def on_validation_epoch_start(self, trainer: pl.Trainer, task: Any) -> None:
        for buffer in task.model.buffers():  # DDP does this before a step, but not after the last
            dist.broadcast(buffer, 0)


class _Launched(LightningEnvironment):
    """Each process counts as a machine with one device, so real ones may have any number."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self.rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def node_rank(self) -> int:
        return self.rank

    def local_rank(self) -> int:
        return 0

    def teardown(self) -> None:
        """Leave `WORLD_SIZE` for the next run of the same script."""
