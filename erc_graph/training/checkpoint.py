"""Resuming a killed run: when Lightning's checkpoint is taken, and what it lacks."""

import logging
import random
import time
from typing import Any

import lightning.pytorch as pl
import numpy as np
import torch
from torch.nn import Module
from torch.nn.parameter import is_lazy

import erc_graph
from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.data.fingerprint import deciding_settings, digest, fingerprint
from erc_graph.training.checkpoint_file import CheckpointFile, State

logger = logging.getLogger(__name__)

# Training gets at least this many times as long as the last checkpoint took.
_WORK_A_WRITE = 10


def run_key(data: PreparedData, config: Config, model: Module, revision: str | None) -> str:
    """A hash of the data, the settings, the model's layout and its encoder's `revision`."""
    layers = [type(layer).__qualname__ for layer in model.modules()]
    shapes = {name: None if is_lazy(w) else w.shape for name, w in model.named_parameters()}
    settings = deciding_settings(config, data.roles)
    if data.start:
        settings["from"] = [weight.double().sum().item() for weight in data.start.weights.values()]
    return digest([fingerprint(data), erc_graph.__version__, settings, layers, shapes, revision])


class Resumable(pl.callbacks.Checkpoint):
    """Saves to `file` at most every `seconds`, with the random generators, to resume bit for bit.

    `ModelCheckpoint` keeps no generator, and by the clock it saves in the middle of an epoch.
    """

    def __init__(self, file: CheckpointFile, seconds: float) -> None:
        self.file, self.seconds = file, seconds
        self.due = time.monotonic() + seconds
        self.generators: State | None = None

    def on_train_epoch_end(self, trainer: pl.Trainer, task: Any) -> None:
        start = time.monotonic()
        if self.file.ranks.from_first(start >= self.due):
            trainer.save_checkpoint(self.file.path, weights_only=False)
            now = time.monotonic()
            self.due = now + (self.seconds and max(self.seconds, _WORK_A_WRITE * (now - start)))

    def on_save_checkpoint(self, trainer: pl.Trainer, task: Any, checkpoint: State) -> None:
        checkpoint |= {"random": random_state(task.device), "stopped": trainer.should_stop}

    def on_load_checkpoint(self, trainer: pl.Trainer, task: Any, checkpoint: State) -> None:
        self.generators, trainer.should_stop = checkpoint["random"], checkpoint["stopped"]
        logger.info("Resuming after epoch %d", len(task.history))

    def on_train_start(self, trainer: pl.Trainer, task: Any) -> None:
        if self.generators:
            set_random_state(self.generators, task.device)


def random_state(device: torch.device) -> State:
    """Every global generator that a model could draw from."""
    kind, keys, *rest = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": [kind, np.asarray(keys).tolist(), *rest],
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
    }


def set_random_state(state: State, device: torch.device) -> None:
    version, words, gauss = state["python"]
    random.setstate((version, tuple(words), gauss))
    np.random.set_state(tuple(state["numpy"]))
    torch.set_rng_state(state["torch"])
    if device.type == "cuda" and state["cuda"] is not None:
        torch.cuda.set_rng_state(state["cuda"], device)
