"""A moving average of the weights, on Lightning's `WeightAveraging`."""

from typing import Any

import lightning.pytorch as pl
from lightning.pytorch.callbacks import WeightAveraging
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

# Weights move little in a step, so averaging every few steps loses nothing and costs little.
INTERVAL = 4


class MovingAverage(WeightAveraging):
    """Forgets over about `horizon` steps.

    It starts as a plain mean, so the initial weights have no share in it.
    """

    def __init__(self, horizon: float) -> None:
        super().__init__(use_buffers=False, multi_avg_fn=self._blend)
        self.horizon, self.share, self.due = max(horizon, 1), 1.0, False

    def on_train_batch_end(
        self, trainer: pl.Trainer, task: pl.LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        pending = index % INTERVAL + 1
        self.due = pending == INTERVAL or trainer.is_last_batch
        self.share = min(1, pending / min(trainer.global_step, self.horizon))
        super().on_train_batch_end(trainer, task, outputs, batch, index)

    def should_update(self, step_idx: int | None = None, epoch_idx: int | None = None) -> bool:
        return step_idx is not None and self.due

    def _blend(self, averaged: list[Tensor], latest: list[Tensor], count: Any) -> None:
        get_ema_multi_avg_fn(1 - self.share)(averaged, latest, count)
