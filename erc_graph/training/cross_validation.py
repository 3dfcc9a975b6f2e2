"""With few labels, a tenth of them is too few to choose by and too many to spare."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.training.linear import FOLDS, training_groups, with_folds
from erc_graph.training.scoring import Outputs

logger = logging.getLogger(__name__)

MAX_LABELS = 2000


def is_worthwhile(data: PreparedData, config: Config) -> bool:
    """Whether the labels are few, and the validation split is only one that we held out."""
    dialogues, val = data.dialogues, data.splits["val"]
    if not config.cross_validate or not len(val) or (data.corpus.turns["split"] == "val").any():
        return False
    rows = dialogues.rows(np.concatenate([data.splits["train"], val]))
    return bool(data.target.is_labelled(dialogues.y[rows]).sum() <= MAX_LABELS)


def pooled(data: PreparedData) -> PreparedData:
    """The same data, with its validation dialogues back in training."""
    splits, record = data.splits, data.split_record
    return replace(
        data,
        splits=splits
        | {"train": np.union1d(splits["train"], splits["val"]), "val": splits["val"][:0]},
        split_record=record | {"train": record["train"] | record["val"], "val": {}},
    )


def rehearse(data: PreparedData, train: Callable[[PreparedData], list[Outputs]]) -> list[Outputs]:
    """For each epoch, the outputs on every training turn from a model that did not train on it.

    `train` gives the validation outputs of each of its epochs. One that stops early keeps its last.
    """
    pool, group, runs = data.splits["train"], training_groups(data), []
    for fold in range(min(FOLDS, group.max() + 1)):
        logger.info("Cross-validation: fold %d", fold + 1)
        held = pool[group % FOLDS == fold]
        splits = data.splits | {"train": np.setdiff1d(pool, held), "val": held}
        runs.append(train(with_folds(replace(data, splits=splits))))
    epochs = range(max(map(len, runs)))
    return [Outputs.joined([run[min(epoch, len(run) - 1)] for run in runs]) for epoch in epochs]
