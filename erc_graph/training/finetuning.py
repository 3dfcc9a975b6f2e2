"""What training does differently when a text encoder is fine-tuned along with the model."""

import logging
from typing import Any

from torch import Tensor

from erc_graph.devices import has_bf16
from erc_graph.graph import DialogueGraph
from erc_graph.models.base import groups_of
from erc_graph.training.task import Task

logger = logging.getLogger(__name__)

WARM_UP = 0.08


class FineTuningTask(Task):
    """Adds the loss of the encoder's head, and a learning rate that rises and then falls to 0.

    The encoder trains in bfloat16 where that is faster, and ends in float32.
    """

    def on_train_start(self) -> None:
        precision = self.config.finetune_precision
        if precision == "auto":
            precision = "bf16" if has_bf16(self.device) else "float32"
        logger.info("Fine-tuning the encoder in %s", precision)
        self.tuned.encoder.bf16 = precision == "bf16"
        self.dialogues_seen = len(self.history) * self.train_dialogues

    def on_train_end(self) -> None:
        self.tuned.encoder.bf16 = False

    @property
    def tuned(self) -> Any:
        return self.model

    def weight_decay(self) -> float:
        return self.config.weight_decay  # the whole training is a few epochs

    def parameter_groups(self) -> list[dict[str, Any]]:
        trained = [weight for weight in self.tuned.encoder.parameters() if weight.requires_grad]
        groups = [
            *groups_of(self.tuned.model),
            *self.head_groups(),
            {"params": trained, "lr": self.config.finetune_learning_rate, "weight_decay": 0},
        ]
        self.peak_rates = [group.get("lr", self.config.learning_rate) for group in groups]
        return groups

    def head_groups(self) -> list[dict[str, Any]]:
        return groups_of(self.tuned.head)

    def on_train_batch_start(self, batch: DialogueGraph, index: int) -> None:
        total = self.config.epochs * self.train_dialogues
        count = self.batch_dialogues(batch)
        done = (self.dialogues_seen + count / 2) / total
        self.dialogues_seen += count
        groups = self.trainer.optimizers[0].param_groups
        for group, peak in zip(groups, self.peak_rates, strict=True):
            group["lr"] = self.pace * peak * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))

    def label_losses(self, out: Any, y: Tensor) -> dict[str, Tensor]:
        own = self.criterion(out.encoder_logits, y)
        return super().label_losses(out, y) | {"encoder_loss": own}
