"""A bar through each epoch, and a line after it."""

import logging
from typing import Any

import lightning.pytorch as pl
from tqdm import tqdm

from erc_graph.targets.base import title

logger = logging.getLogger(__name__)


class Progress(pl.Callback):
    """Counts dialogues, since the number of batches changes with the epoch."""

    def on_train_epoch_start(self, trainer: pl.Trainer, task: Any) -> None:
        self.bar = tqdm(
            desc=f"Epoch {len(task.history) + 1}",
            total=task.train_dialogues,
            unit=" dialogues",
            leave=False,
            mininterval=0.25,
            disable=None,
        )

    def on_train_batch_end(
        self, trainer: pl.Trainer, task: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        self.bar.update(task.batch_dialogues(batch))

    def on_validation_start(self, trainer: pl.Trainer, task: Any) -> None:
        self.bar.close()

    def on_train_epoch_end(self, trainer: pl.Trainer, task: Any) -> None:
        record = task.history[-1]
        first, second, _ = task.target.shown
        shown = {
            f"val_{first}": f", val {title(first)} {{}}",
            f"val_encoder_{first}": " (encoder alone {})",
            f"val_{second}": f", {title(second)} {{}}",
        }
        scores = "".join(
            text.format(f"{record[key]:.{task.target.digits}f}")
            for key, text in shown.items()
            if key in record
        )
        logger.info("Epoch %d: loss %.4f%s", record["epoch"], record["loss"], scores)
