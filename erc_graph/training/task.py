"""What happens in a step and after an epoch.

A step on short dialogues takes a few milliseconds, so nothing is logged or read back from the
device inside one: the books are kept once an epoch.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import lightning.pytorch as pl
import torch
from torch import Tensor
from torch.nn import Module

from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.errors import DivergedError
from erc_graph.graph import DialogueGraph
from erc_graph.models.base import groups_of
from erc_graph.runs.network import Network
from erc_graph.training.loaders import Loaders
from erc_graph.training.scoring import Outputs, outputs

# Guessing among a thousand classes costs 7 nats; only exploding logits cost this many.
DIVERGED_LOSS = 1e4

# An epoch decays the weights at most as much as this many steps would.
DECAYING_STEPS = 64


class Task(pl.LightningModule):
    """Trains `model`, and keeps the weights of the epoch with the best validation score.

    After each epoch it logs that epoch's record in `history`, for callbacks and loggers.

    Attributes:
        rehearsed: After cross-validation, its outputs for each epoch, in place of validation.
        keep: Is given each epoch's validation outputs.
    """

    def __init__(self, model: Module, data: PreparedData, config: Config) -> None:
        super().__init__()
        self.config, self.target = config, data.target
        self.network = Network(model, config, data.target.width)
        self.train_dialogues = len(train := data.splits["train"])
        self.steps_an_epoch = math.ceil(len(train) / config.batch_size)
        self.criterion = data.target.loss(config, data.dialogues.y[data.dialogues.rows(train)])
        self.pace = data.start.pace if data.start else 1.0
        self.history: list[dict[str, float]] = []
        self.best_epoch = 0
        self.rehearsed: list[Outputs] = []
        self.keep: Callable[[Outputs], object] = lambda _: None
        self.best_weights: dict[str, Tensor] = {}
        self.step_logs: dict[str, list[Tensor]] = defaultdict(list)
        # A shard may lack a modality, and with it the layers that read it. DDP warns if it looks
        # for unused parameters and finds none, so here is one.
        self.unused = torch.nn.Parameter(torch.zeros(1))

    @property
    def model(self) -> Module:
        return self.network.model

    @property
    def monitor(self) -> str:
        """The key in `history` that chooses the epoch."""
        return f"val_{self.config.monitor}"

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["books"] = [self.history, self.best_epoch, self.best_weights]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best_epoch, self.best_weights = checkpoint["books"]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate, decay = self.config.learning_rate, self.weight_decay()
        kind = {"decoupled_weight_decay": self.config.decoupled_weight_decay}
        # A group with a decay of its own means an L2 term by it.
        groups = [g if "weight_decay" in g else g | kind for g in self.parameter_groups()]
        groups = [g | {"lr": self.pace * g.get("lr", rate)} for g in groups]
        return torch.optim.Adam(groups, rate, weight_decay=decay, fused=True)

    def weight_decay(self) -> float:
        """Decoupled decay acts at every step, and in a long epoch would undo all that is learnt."""
        share = min(1, DECAYING_STEPS / self.steps_an_epoch)
        return self.config.weight_decay * (share if self.config.decoupled_weight_decay else 1)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return groups_of(self.model)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Lightning's own clipping refuses a fused optimiser under autocast.
        if self.config.gradient_clip:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.config.gradient_clip)

    def on_train_epoch_start(self) -> None:
        self.started = time.perf_counter()
        self.network.train()

    def training_step(self, batch: DialogueGraph) -> Tensor:
        batch.y = self.target.scaled(batch.y)
        out = self.network(batch)
        losses, others = self.label_losses(out, batch.y), self.turn_losses(out, batch)
        logs = others | out.logs
        if shard := getattr(batch, "shard", None):
            losses = {name: shard.by_labels * value for name, value in losses.items()}
            logs = {name: shard.by_turns * value for name, value in logs.items()}
        for name, value in (losses | logs).items():
            self.step_logs[name].append(value.detach())
        return reduce(torch.add, [*(logs[name] for name in others), *losses.values()])

    def label_losses(self, out: Any, y: Tensor) -> dict[str, Tensor]:
        return {"loss": self.criterion(out.logits, y)}

    def turn_losses(self, out: Any, batch: DialogueGraph) -> dict[str, Tensor]:
        """Those that are means over all turns, labelled or not."""
        return {"aux_loss": out.aux_loss}

    def batch_dialogues(self, batch: DialogueGraph) -> int:
        """The dialogues in this step, over all processes."""
        return batch.shard.batch_dialogues if "shard" in batch else len(batch.specs)

    def validation_step(self, _: int) -> None:
        loaders: Loaders = self.trainer.datamodule  # type: ignore[attr-defined]
        epoch = len(self.history) + 1
        record = self._mean_losses(loaders)
        self._refuse_divergence(epoch, record)
        if len(loaders.data.splits["val"]) or self.rehearsed:
            with torch.autocast(self.device.type, enabled=False):
                record |= self._validate(loaders)
        self.log_dict(record, batch_size=1)
        # A tie goes to the later epoch: on little data the score is flat while learning starts.
        if all(record.get(self.monitor, 0) >= past.get(self.monitor, 0) for past in self.history):
            self.best_epoch = epoch
            self.best_weights = {name: w.clone() for name, w in self.model.state_dict().items()}
        self.history.append(
            {"epoch": epoch, **record, "seconds": time.perf_counter() - self.started}
        )

    def _mean_losses(self, loaders: Loaders) -> dict[str, float]:
        own = {k: torch.stack(v).float().mean().item() for k, v in self.step_logs.items()}
        self.step_logs.clear()
        means: dict[str, float] = {}
        for part in loaders.ranks.gather(own):  # so that all processes decide alike
            means |= {k: means.get(k, 0) + mean / loaders.ranks.size for k, mean in part.items()}
        return means

    def _refuse_divergence(self, epoch: int, losses: dict[str, float]) -> None:
        size = torch.nn.utils.get_total_norm(self.model.parameters()).item()
        if not (losses["loss"] < DIVERGED_LOSS and math.isfinite(losses["aux_loss"] + size)):
            raise DivergedError(
                f"training diverged in epoch {epoch}, with a loss of "
                f"{losses['loss'] + losses['aux_loss']:.3g}; lower learning_rate "
                f"(now {self.config.learning_rate:g}) or set gradient_clip"
            )

    def _validate(self, loaders: Loaders) -> dict[str, float]:
        if self.rehearsed:
            found = self.rehearsed[min(len(self.history), len(self.rehearsed) - 1)]
        else:
            found = outputs(self.network, loaders.data, "val", loaders.ranks)
            self.keep(found)
        heads = {"val": found.logits} | (
            {"val_encoder": found.baseline} if self.config.finetune else {}
        )
        return {
            f"{head}_{name}": score
            for head, logits in heads.items()
            for name, score in found.headlines(logits, self.target, self.config).items()
        }
