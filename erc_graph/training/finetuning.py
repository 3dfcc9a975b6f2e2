"""What training does differently when a text encoder is fine-tuned along with the model."""

import logging
from typing import Any

import torch
from torch import Tensor

from erc_graph.config import Config
from erc_graph.devices import has_bf16
from erc_graph.graph import DialogueGraph
from erc_graph.models.base import groups_of
from erc_graph.training.task import Task

logger = logging.getLogger(__name__)

WARM_UP = 0.08
# Of the learning rate, for a head that starts at a linear fit to standardised vectors.
_FITTED_HEADS_SHARE = 0.2


def uses_bf16(config: Config, device: torch.device) -> bool:
    wanted = config.finetune_precision
    return has_bf16(device) if wanted == "auto" else wanted == "bf16"


class FineTuningTask(Task):
    """Adds the loss of the encoder's head, and a learning rate that rises and then falls to 0.

    The encoder trains in bfloat16 where that is faster, and ends in float32.
    """

    def on_train_start(self) -> None:
        self.tuned.encoder.bf16 = bf16 = uses_bf16(self.config, self.device)
        logger.info("Fine-tuning the encoder in %s", "bf16" if bf16 else "float32")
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
        share = _FITTED_HEADS_SHARE if self.tuned.encoder.layers else 1
        return [
            {"params": [*self.tuned.head.parameters()], "lr": share * self.config.learning_rate}
        ]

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
