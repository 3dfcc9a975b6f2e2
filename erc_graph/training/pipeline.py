"""From data and settings to a trained, scored and stored model."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, seed_everything
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.seed import isolate_rng

from erc_graph.config import CUSTOM, Config, ConfigLike, combine, resolve
from erc_graph.config.layers import merge
from erc_graph.data import PreparedData, prepare
from erc_graph.data.fingerprint import deciding_settings, digest, fingerprint
from erc_graph.data.recall import Memory
from erc_graph.devices import choose_device
from erc_graph.errors import DivergedError, InputError
from erc_graph.features import Extractor
from erc_graph.io import Corpus
from erc_graph.modalities import MODALITIES
from erc_graph.models.finetuned import FineTuned
from erc_graph.nn import DialogueEncoder, DirectPath
from erc_graph.runs import Predictor
from erc_graph.runs.destination import Destination
from erc_graph.runs.encoder import load_pretrained, rebuild
from erc_graph.runs.folder import Run
from erc_graph.runs.network import ModelFactory, build_model, load_weights
from erc_graph.training.checkpoint import run_key
from erc_graph.training.checkpoint_file import CheckpointFile
from erc_graph.training.continuing import prepare_from
from erc_graph.training.cross_validation import is_worthwhile, pooled, rehearse
from erc_graph.training.finetuning import FineTuningTask
from erc_graph.training.folds import Trained, scores_by_folds
from erc_graph.training.linear import linear_fit, with_folds
from erc_graph.training.loaders import Loaders
from erc_graph.training.probing import start_at_linear_fit
from erc_graph.training.ranks import ALONE, Ranks, joined
from erc_graph.training.scoring import Outputs, final_metrics
from erc_graph.training.task import Task
from erc_graph.training.teaching import TaughtTask, teachers_data, with_lessons
from erc_graph.training.trainer import fit

log = logging.getLogger(__name__)


def train(
    data: Any,
    out: str | os.PathLike[str] | None = None,
    config: ConfigLike = None,
    *,
    model: str | ModelFactory | None = None,
    from_run: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    callbacks: Callback | Sequence[Callback] | None = None,
    logger: Logger | Sequence[Logger] | bool | None = None,
    **settings: Any,
) -> Predictor:
    """Train a model, choose its epoch on the validation split and score the test split once.

    An unfinished run at `out` is resumed. Under `torchrun` or `srun`, the processes train one model
    together and each returns it.

    Args:
        data: Anything that `read_corpus` reads, or the result of `prepare`.
        out: The run folder to write; `None` writes nothing.
        config: A `Config`, a mapping, or the path of a YAML or JSON file.
        model: A name from `list_models`, or a function `(in_channels, num_classes) -> Module`.
        from_run: A run to go on from. Its classes, model, features and roles stay.
        overwrite: Replace a run at `out`, once the new one is complete.
        callbacks: Lightning's, beside the library's own. They can monitor the keys of `history`,
            and find the model as `pl_module.model`.
        logger: Lightning's, such as a `TensorBoardLogger`. It gets the settings and the history.
        **settings: Fields of `Config`, which win over `config`.

    Returns:
        The trained model, with its `metrics` and `history`.
    """
    factory = None if isinstance(model, str) else model
    if model is not None:
        settings["model"] = model if isinstance(model, str) else CUSTOM
    given = combine(data.config if isinstance(data, PreparedData) else None, config, settings)
    callbacks = [callbacks] if isinstance(callbacks, Callback) else list(callbacks or ())
    if odd := [each for each in callbacks if not isinstance(each, Callback)]:
        raise InputError(f"callbacks must be those of lightning.pytorch, got {odd[0]!r:.60}")
    with joined(choose_device(given.device), given.distributed) as ranks, ExitStack() as stack:
        place = None
        if out is not None and not ranks.rank:
            place = stack.enter_context(Destination(Path(out).expanduser(), overwrite).held())
        with ranks.first_then_rest():
            if from_run is None:
                data = _prepared(data, given, factory)
            else:
                data = prepare_from(from_run, data, given, factory)
                given = data.config
        checkpoints = ranks.from_first(place.checkpoints if place else None)
        work = partial(
            train_resolved,
            config=data.resolve(given),
            factory=factory,
            checkpoints=checkpoints,
            ranks=ranks,
        )
        by_folds = scores_by_folds(data, given, work, ranks) if given.folds else {}
        trained = work(data, callbacks=callbacks, logger=logger).predictor
        trained.metrics.update(merge(trained.metrics, by_folds))
        if place:
            place.publish(trained.run)
            log.info("Saved the run in %s", place.name)
        ranks.wait()
    return trained


def train_resolved(
    data: PreparedData,
    config: Config,
    factory: ModelFactory | None = None,
    checkpoints: Path | None = None,
    ranks: Ranks = ALONE,
    **lightning: Any,
) -> Trained:
    """The work of `train`, once the data is prepared and every setting is resolved."""
    device, rehearsed = choose_device(config.device), []

    def fold_outputs(fold: PreparedData) -> list[Outputs]:
        task, _ = _new_task(fold, config.model_copy(update={"progress": False}), factory, ranks)
        epochs: list[Outputs] = []
        task.keep = epochs.append
        fit(task, Loaders(fold, ranks))
        return epochs

    with isolate_rng(include_cuda=device.type == "cuda"):
        if ranks.size > 1:
            _check_agreement(
                digest([fingerprint(data), deciding_settings(config, data.roles)]), ranks
            )
        if is_worthwhile(data, config):
            data = pooled(data)
            rehearsed = rehearse(data, fold_outputs)
        data, file = with_folds(data), None
        if config.fast and not data.start:  # a few corrections would make a poor teacher
            data = _taught(data, config, ranks)
        task, about = _new_task(data, config, factory, ranks)
        task.rehearsed = rehearsed
        if checkpoints or ranks.size > 1:
            _check_agreement(key := run_key(data, config, task.model, about.get("revision")), ranks)
            if checkpoints and config.checkpoint_seconds is not None:
                file = CheckpointFile(checkpoints / f"{key}.safetensors", ranks)
        try:
            fit(task, Loaders(data, ranks), file, **lightning)
        except DivergedError:
            if file and not ranks.rank:  # it leads only here again
                file.path.unlink(missing_ok=True)
            raise

    val = rehearsed[min(task.best_epoch, len(rehearsed)) - 1] if rehearsed else None
    network = task.network.to(device)
    target, metrics, answers = final_metrics(network, data, task.best_epoch, ranks, val)
    records = data.scalers, data.split_record, task.history, metrics, data.roles, about
    memory = Memory.of(data.corpus, data.contents, data.groups, data.splits)
    if data.start:
        metrics["from_run"] = data.start.name
        memory = memory + data.start.memory if data.start.memory else memory
    run = Run(config, target, data.sources, task.model.state_dict(), *records, memory)
    own = {name: e for name, e in config.extractors.items() if isinstance(e, Extractor)}
    return Trained(Predictor(run, task.model, extractors=own, store=config.store), answers)


def _taught(data: PreparedData, config: Config, ranks: Ranks) -> PreparedData:
    log.info("Training the teacher, which is the default run")
    with ranks.first_then_rest():
        own = teachers_data(data, config)
    task, _ = _new_task(own, own.resolve(own.config), None, ranks)
    fit(task, Loaders(own, ranks))
    return with_lessons(data, own, task.network.to(choose_device(config.device)))


def _new_task(
    data: PreparedData, config: Config, factory: ModelFactory | None, ranks: Ranks
) -> tuple[Task, dict[str, Any]]:
    """A model as its seed makes it, and what a run records of its encoder."""
    seed_everything(config.seed, verbose=False)
    with ranks.first_then_rest():
        encoder, about = _encoder(data, config) if config.finetune else (None, {})
    model = build_model(config, data.in_channels, data.target.width, factory, encoder, data.roles)
    if data.start:
        load_weights(model, model.state_dict() | data.start.weights, data.start.name)
    if isinstance(model, FineTuned):
        if model.encoder.layers and not data.start:
            start_at_linear_fit(model, data, config, ranks)
        task = FineTuningTask if data.dialogues.lesson is None else TaughtTask
        return task(model, data, config), about
    if isinstance(direct := getattr(model, "direct", None), DirectPath):
        direct.fix(ranks.from_first(linear_fit(data)))
    return Task(model, data, config), about


def _encoder(data: PreparedData, config: Config) -> tuple[DialogueEncoder, dict[str, Any]]:
    if not data.start:
        return load_pretrained(config, data.corpus)
    return rebuild(data.start.encoder, data.start.weights), data.start.encoder


def _prepared(data: Any, given: Config, factory: ModelFactory | None) -> PreparedData:
    if isinstance(data, PreparedData):
        return data.under(given)
    if factory is None:  # a mistyped option fails before the slow extraction
        widths = dict.fromkeys([*MODALITIES, *given.vectors, *(given.modalities or ())], 8)
        widths |= dict.fromkeys(data.vectors if isinstance(data, Corpus) else (), 8)
        with isolate_rng(include_cuda=False):
            build_model(resolve(given, widths, "", 1), widths, 2, None)
    return prepare(data, given)


def _check_agreement(key: str, ranks: Ranks) -> None:
    if len(set(ranks.gather(key))) > 1:
        raise InputError(
            "the processes of this job have different data or settings; give them one command and "
            "one store, or give each an --out of its own and --set distributed=false"
        )
