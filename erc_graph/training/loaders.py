"""The prepared data as Lightning asks for it."""

from collections.abc import Iterator
from typing import Any

import lightning.pytorch as pl
import torch

from erc_graph.data import PreparedData
from erc_graph.data.batches import epoch_batches, epoch_shards
from erc_graph.graph import DialogueGraph
from erc_graph.training.ranks import Ranks


class Loaders(pl.LightningDataModule):
    """Holds what a `Task` must not, since averaging copies the task."""

    def __init__(self, data: PreparedData, ranks: Ranks) -> None:
        super().__init__()
        self.data, self.ranks = data, ranks

    def train_dataloader(self) -> Any:
        return _Epoch(self)

    def val_dataloader(self) -> range:
        """One step scores the whole split, and closes the epoch if the split is empty."""
        return range(1)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, index: int) -> Any:
        moves = device.type != "cpu" and isinstance(batch, DialogueGraph)
        return batch.to(device, non_blocking=True) if moves else batch


class _Epoch:
    """The batches of whichever epoch the task has reached."""

    def __init__(self, loaders: Any) -> None:
        self.loaders = loaders

    def __iter__(self) -> Iterator[DialogueGraph]:
        task, ranks = self.loaders.trainer.lightning_module, self.loaders.ranks
        epoch = self.loaders.data, task.config, len(task.history)
        if ranks.size == 1:
            return epoch_batches(*epoch)
        return epoch_shards(*epoch, ranks.rank, ranks.size, task.criterion.turn_weights)
