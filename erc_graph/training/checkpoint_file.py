"""Lightning's checkpoint as JSON and tensors in one safetensors file, which holds no code."""

import json
import logging
from pathlib import Path
from typing import Any

import lightning.pytorch as pl
import torch
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.plugins import TorchCheckpointIO
from safetensors import SafetensorError, safe_open
from torch import Tensor

from erc_graph.errors import InputError
from erc_graph.files import atomic_path
from erc_graph.runs.tensor_file import write_tensors
from erc_graph.training.ranks import Ranks
from erc_graph.training.task import Task

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2

State = dict[str, Any]


class CheckpointFile(TorchCheckpointIO):
    """The run's own checkpoint, which the first process alone reads and writes.

    Any other path, as from a user's `ModelCheckpoint`, gets Lightning's usual format.
    """

    def __init__(self, path: Path, ranks: Ranks) -> None:
        super().__init__()
        self.path, self.ranks = path, ranks
        self._state: State | None = None

    def find(self, trainer: pl.Trainer, task: Task) -> Path | None:
        """The `ckpt_path` to go on from, if there is one that can be read."""
        self._state = self.ranks.from_first(None if self.ranks.rank else self._read())
        if self._state and "format_version" not in self._state:
            self._state = _from_version_1(self._state, trainer, task)
        return self.path if self._state else None

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> State:
        state, self._state = self._state, None
        return state or super().load_checkpoint(path, *args, **kwargs)

    def save_checkpoint(self, checkpoint: State, path: Any, storage_options: Any = None) -> None:
        """A failure leaves the earlier checkpoint, and is no reason to stop training."""
        if Path(path) != self.path:
            super().save_checkpoint(checkpoint, path, storage_options)
            return
        try:
            with atomic_path(self.path) as scratch:
                _write(checkpoint | {"format_version": FORMAT_VERSION}, scratch)
        except InputError as error:
            logger.warning("Training goes on without a new checkpoint: %s", error)

    def _read(self) -> State | None:
        if not self.path.exists():
            if any(self.path.parent.glob("*.safetensors")):
                logger.warning("An unfinished run here had other data or settings; starting anew")
            return None

        def revive(value: dict[str, Any]) -> Any:
            if "$tensor" in value:
                return file.get_tensor(value["$tensor"]).clone()
            return {int(k) if k.isdecimal() else k: v for k, v in value.items()}  # as Adam has them

        try:
            with safe_open(self.path, "pt") as file:
                return json.loads(file.metadata()["state"], object_hook=revive)
        except SafetensorError, ValueError, KeyError, TypeError:
            logger.warning("%s is damaged; starting anew", self.path)
            return None


def _write(state: State, path: Path) -> None:
    tensors: dict[str, Tensor] = {}

    def refer(tensor: Any) -> dict[str, str]:
        if not isinstance(tensor, Tensor):
            raise InputError(
                f"a callback's state holds a {type(tensor).__name__}, which is not JSON"
            )
        name = str(len(tensors))
        tensors[name] = tensor
        return {"$tensor": name}

    text = json.dumps(state, default=refer)
    write_tensors(tensors, path, {"state": text})


def _from_version_1(state: State, trainer: pl.Trainer, task: Task) -> State:
    """Version 1 had a layout of its own, and left the counting of epochs to the history."""
    history, best_epoch, best_score, best_weights = state["books"]
    epochs, waited = len(history), len(history) - best_epoch
    steps, averaged = state["average"] or (0, None)

    def of_task(weights: State) -> State:
        return task.state_dict() | {f"network.model.{name}": w for name, w in weights.items()}

    loop = trainer.fit_loop.state_dict()
    for counts in loop["epoch_progress"].values():
        counts.update(dict.fromkeys(counts, epochs))
    optimizing = loop["epoch_loop.automatic_optimization.optim_progress"]
    optimizing["optimizer"]["step"]["total"] = {"ready": steps, "completed": steps}
    stopping = {"wait_count": waited, "best_score": torch.tensor(best_score)}
    optimizer = task.configure_optimizers().state_dict() | {"state": dict(state["optimizer"])}
    upgraded = {
        "pytorch-lightning_version": pl.__version__,
        "loops": {"fit_loop": loop},
        "state_dict": of_task(averaged or state["weights"]),
        "optimizer_states": [optimizer],
        "lr_schedulers": [],
        "callbacks": {
            callback.state_key: callback.state_dict() | stopping
            for callback in trainer.early_stopping_callbacks
            if isinstance(callback, EarlyStopping) and callback.monitor == task.monitor
        },
        "books": [history, best_epoch, best_weights],
        "random": state["random"],
        "stopped": waited >= (task.config.patience or task.config.epochs),
    }
    if averaged:
        upgraded["current_model_state"] = of_task(state["weights"])
        upgraded["averaging_state"] = {"n_averaged": torch.tensor(1)}
    return upgraded
