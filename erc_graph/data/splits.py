"""Which dialogues train, which choose the epoch and which are scored. Splits are by dialogue."""

import hashlib
import logging

import numpy as np

from erc_graph.config import Config
from erc_graph.constants import SPLITS
from erc_graph.data.copies import first_turns
from erc_graph.errors import InputError
from erc_graph.io.corpus import Corpus
from erc_graph.io.tasks import suggest_columns

logger = logging.getLogger(__name__)

MIN_DIALOGUES_TO_HOLD_OUT = 5

TRAIN, VAL, TEST, NO_SPLIT = range(len(SPLITS) + 1)


def assign_splits(corpus: Corpus, config: Config, groups: np.ndarray) -> dict[str, np.ndarray]:
    """The dialogues of each split: as the input has them, and otherwise whole groups held out."""
    given, labelled = first_turns(corpus, "split"), has_labels(corpus)
    if not labelled.any():
        raise InputError(
            f"{corpus.turns['file'].iat[0]}: no turn has a label; "
            "add a `label` column or name yours with "
            f"--column label={suggest_columns(corpus.table, corpus.task)}"
        )
    if not labelled.all():
        logger.info("Leaving out %d dialogues that have no label at all", (~labelled).sum())
    splits = {name: np.flatnonzero(labelled & (given == name)) for name in SPLITS}
    unassigned = np.flatnonzero(labelled & (given == ""))
    if len(unassigned) and len(splits["train"]):
        raise InputError(
            f"{corpus.place(corpus.order[corpus.ptr[unassigned[0]]])}: no split, although other "
            "dialogues are marked train; give every labelled dialogue a split"
        )
    pool = np.concatenate([splits["train"], unassigned])
    if not len(pool):
        raise InputError(
            f"{corpus.turns['file'].iat[0]}: every labelled turn is marked val or test, "
            "so there is nothing to train on; give data with a train split, "
            "or ignore the splits with --column split=''"
        )

    wanted = {}
    if len(unassigned) == labelled.sum():
        wanted["test"] = config.test_fraction
    if not len(splits["val"]):
        wanted["val"] = config.val_fraction
    size, total = len(np.unique(groups[pool])), len(pool)
    if size < total:
        logger.info("%d of %d dialogues are copies; each stays with its like", total - size, total)
    if wanted and size >= MIN_DIALOGUES_TO_HOLD_OUT:
        place = shuffled(groups[pool], first_turns(corpus, "dialogue")[pool], config.split_seed)
        taken = 0
        for name, fraction in wanted.items():
            if count := min(max(1, round(fraction * size)) if fraction else 0, size - taken - 1):
                splits[name] = held = np.sort(pool[(taken <= place) & (place < taken + count)])
                taken += count
                logger.info(
                    "No %s split given: holding out %d of %d dialogues", name, len(held), total
                )
        pool = pool[place >= taken]
    return splits | {"train": np.sort(pool)}


def split_numbers(splits: dict[str, np.ndarray], dialogues: int) -> np.ndarray:
    """Each dialogue's place in `SPLITS`, or `NO_SPLIT`."""
    numbers = np.full(dialogues, NO_SPLIT)
    for number, name in enumerate(SPLITS):
        numbers[splits[name]] = number
    return numbers


def has_labels(corpus: Corpus) -> np.ndarray:
    has_label = (corpus.turns["label"] != "").to_numpy(bool)
    return np.logical_or.reduceat(has_label[corpus.order], corpus.ptr[:-1])


def shuffled(groups: np.ndarray, names: np.ndarray, seed: int) -> np.ndarray:
    """The place of each dialogue's group, in an order that hashes the group's least name.

    So neither row order nor a library's version matters. A group that would swamp a held-out
    split comes last.
    """
    by_name = np.argsort(names, kind="stable")
    _, first, counts = np.unique(groups[by_name], return_index=True, return_counts=True)
    keys = [hashlib.sha256(f"{seed} {name}".encode()).hexdigest() for name in names[by_name[first]]]
    swamps = counts > max(2 * np.median(counts), len(groups) / 20)
    return np.argsort(np.lexsort((np.array(keys), swamps)))[
        np.unique(groups, return_inverse=True)[1]
    ]
