"""Running a `Task` on Lightning, in one process or with DDP."""

import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar

import lightning.pytorch as pl
import torch
from lightning.pytorch.callbacks import Checkpoint, EarlyStopping, ModelSummary, ProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException

from erc_graph.config import Config, Trait
from erc_graph.devices import choose_device
from erc_graph.logs import muted
from erc_graph.training.averaging import MovingAverage
from erc_graph.training.checkpoint import Resumable
from erc_graph.training.checkpoint_file import CheckpointFile
from erc_graph.training.ddp import data_parallel
from erc_graph.training.loaders import Loaders
from erc_graph.training.progress import Progress
from erc_graph.training.ranks import Ranks
from erc_graph.training.task import Task


class Patience(EarlyStopping):
    """Counts a tie as progress, as the choice of the epoch does."""

    mode_dict: ClassVar = {"max": torch.ge}  # type: ignore[misc]


def fit(
    task: Task,
    loaders: Loaders,
    file: CheckpointFile | None = None,
    callbacks: Sequence[pl.Callback] = (),
    logger: Any = False,
) -> None:
    """Train the epochs that the task has left, and leave its model at the chosen one."""
    config, device = task.config, choose_device(task.config.device)
    with _quiet_lightning(), _usual_interrupts(), _placement(task, loaders.ranks) as placement:
        every = [*_own_callbacks(task, loaders, file), *placement.pop("callbacks", ()), *callbacks]

        def has(kind: type) -> bool:
            return any(isinstance(callback, kind) for callback in every)

        trainer = pl.Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            precision="bf16-mixed" if config.precision == "bf16" else "32-true",
            max_epochs=config.epochs,
            callbacks=every,
            logger=logger or False,
            plugins=[*placement.pop("plugins", ()), *filter(None, [file])],
            num_sanity_val_steps=0,
            inference_mode=False,
            enable_checkpointing=has(Checkpoint),
            enable_progress_bar=has(ProgressBar),
            enable_model_summary=has(ModelSummary),
            **placement,
        )
        for each in trainer.loggers:
            each.log_hyperparams(
                config.model_dump(mode="json", exclude=Config.having(Trait.LOCAL, Trait.IN_DATA))
            )
        trainer.fit(task, datamodule=loaders, ckpt_path=file.find(trainer, task) if file else None)
    if task.best_weights:  # unless a callback ended the first epoch
        task.model.load_state_dict(task.best_weights)
    task.model.zero_grad()


def _own_callbacks(
    task: Task, loaders: Loaders, file: CheckpointFile | None
) -> Iterator[pl.Callback]:
    config = task.config
    if config.average_epochs:
        yield MovingAverage(config.average_epochs * task.steps_an_epoch)
    if config.patience and (len(loaders.data.splits["val"]) or task.rehearsed):
        yield Patience(task.monitor, 0, config.patience, mode="max", check_on_train_epoch_end=False)
    if config.progress and not loaders.ranks.rank:
        yield Progress()
    if file:
        yield Resumable(file, config.checkpoint_seconds or 0)


def _placement(task: Task, ranks: Ranks) -> AbstractContextManager[dict[str, Any]]:
    if ranks.size > 1:
        return data_parallel(task, ranks)
    return nullcontext({"plugins": [LightningEnvironment()]})  # even inside a cluster's job


@contextmanager
def _usual_interrupts() -> Iterator[None]:
    """Lightning exits with 0 on SIGTERM, and on Ctrl-C exits and ignores any further one."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, handler)
        raise KeyboardInterrupt from None


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hide Lightning's advice, which is about settings that our users do not hold."""
    with muted("lightning.pytorch"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        yield
