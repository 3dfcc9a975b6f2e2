"""Training that goes on from an earlier run, with its classes, features, roles and weights."""

import os
from typing import Any

import numpy as np

from erc_graph.config import Config, combine
from erc_graph.config.recipes import FINETUNING, reads_only_the_past
from erc_graph.data import PreparedData
from erc_graph.data.contents import Contents
from erc_graph.data.copies import first_turns
from erc_graph.data.recall import Acquaintance, record_splits
from erc_graph.data.splits import assign_splits
from erc_graph.data.start import Start
from erc_graph.data.text_layers import count_text_layers
from erc_graph.errors import InputError
from erc_graph.runs import load
from erc_graph.runs.network import ModelFactory

# What the earlier run's weights mean nothing without.
_FIXED = ("task", "model", "paper", "topicdiff", "gamma", "window", "past_only", "finetune", "fast")


def prepare_from(
    run: str | os.PathLike[str], data: Any, given: Config, factory: ModelFactory | None
) -> PreparedData:
    if isinstance(data, PreparedData):
        raise InputError("from_run brings its own features; give the data itself, not prepared")
    if given.folds:
        raise InputError("folds train each model from nothing; leave out folds or from_run")
    earlier = load(
        run, device=given.device, model=factory, extractors=given.extractors, store=given.store
    )
    fixed = {name: getattr(earlier.config, name) for name in _FIXED}
    fixed |= {"label_names": earlier.label_names, "modalities": list(earlier.run.sources)}
    for name in fixed.keys() & given.given.keys():
        if getattr(given, name) != fixed[name] and not (
            fixed[name] and getattr(given, name) is True
        ):
            raise InputError(
                f"{run} was made with {name}={fixed[name]!r}, which stays; leave it out"
            )
    kept = {name: getattr(earlier.config, name) for name in ("model_options", "extractors")}
    if earlier.config.fast:  # no teacher holds it steady now, so it moves as any fine-tuned run
        kept |= {
            "epochs": FINETUNING["epochs"],
            "finetune_learning_rate": Config().finetune_learning_rate,
        }
    config = combine(kept, given, fixed)
    config = config.model_copy(update={"columns": earlier.config.columns | given.columns})

    reading: dict[str, Any] = {
        "columns": given.columns,
        "vectors": given.vectors,
        "recording": given.recording,
    }
    corpus, _ = earlier.read(data, labels=True, **reading)
    known, contents = earlier.recognise(corpus), Contents.of(corpus)
    splits = _held_out_from_both(assign_splits(corpus, config, known.groups), known)
    stored = earlier.run
    weights = {name: value for name, value in stored.weights.items() if name != "model_share"}
    labels = int((corpus.turns["label"] != "").sum())
    carried = weights, stored.encoder, stored.target, stored.memory
    start = Start(os.fspath(run), *carried, known.earliest, labels)
    return PreparedData(
        config,
        corpus,
        # A sheet of corrections has only text. What was learnt of the rest then stays as it is.
        earlier.encode(corpus, allow_missing=True),
        stored.scalers,
        stored.sources,
        splits,
        record_splits(corpus, splits),
        contents,
        known.groups,
        earlier.roles,
        reads_only_the_past(config),
        stored.target,
        count_text_layers(corpus, config),
        start,
    )


def _held_out_from_both(
    splits: dict[str, np.ndarray], known: Acquaintance
) -> dict[str, np.ndarray]:
    """What we held out and the earlier run has met goes back into training. Given splits stand."""
    given = first_turns(known.corpus, "split")
    for name in ("val", "test"):
        held = splits[name]
        is_met = known.overlaps(name)[held] & (given[held] != name)
        splits |= {name: held[~is_met], "train": np.union1d(splits["train"], held[is_met])}
    return splits
