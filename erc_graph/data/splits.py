"""Which dialogues train, which choose the epoch and which are scored. Splits are by dialogue."""

import hashlib
import logging

import numpy as np
import pandas as pd

from erc_graph.config import Config
from erc_graph.constants import SPLITS
from erc_graph.errors import InputError
from erc_graph.io.corpus import Corpus

logger = logging.getLogger(__name__)

MIN_DIALOGUES_TO_HOLD_OUT = 5

# For each split, the fingerprints and names of its dialogues.
SplitRecord = dict[str, dict[str, str]]


def assign_splits(corpus: Corpus, config: Config) -> dict[str, np.ndarray]:
    """The dialogues of each split: as the input has them, and held out of training otherwise."""
    given, labelled = _given_splits(corpus), _labelled(corpus)
    if not labelled.any():
        raise InputError(
            f"{corpus.turns['file'].iat[0]}: no turn has a label; "
            "add a `label` column or name yours with --column label=NAME"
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
            "so there is nothing to train on; give data with a train split, or with no splits"
        )

    wanted = {}
    if len(unassigned) == labelled.sum():
        wanted["test"] = config.test_fraction
    if not len(splits["val"]):
        wanted["val"] = config.val_fraction
    size = len(pool)
    if wanted and size >= MIN_DIALOGUES_TO_HOLD_OUT:
        pool = _shuffled(pool, _first_turns(corpus, "dialogue"), config.split_seed)
        for name, fraction in wanted.items():
            if count := min(max(1, round(fraction * size)) if fraction else 0, len(pool) - 1):
                splits[name], pool = np.sort(pool[:count]), pool[count:]
                logger.info("No %s split given: holding out %d of %d dialogues", name, count, size)
    return splits | {"train": np.sort(pool)}


def record_splits(corpus: Corpus, splits: dict[str, np.ndarray]) -> SplitRecord:
    """What a run keeps of its splits, to know its own dialogues when it meets them again."""
    fingerprints, names = _fingerprints(corpus), _first_turns(corpus, "dialogue")
    return {
        split: dict(zip(fingerprints[chosen], names[chosen], strict=True))
        for split, chosen in splits.items()
    }


def dialogues_in(corpus: Corpus, split: str, record: SplitRecord) -> np.ndarray:
    """The dialogues of one split, or of `all`, counting those that a run held out for itself."""
    if split not in (*SPLITS, "all"):
        raise InputError(f"unknown split {split!r}; choose train, val, test or all")
    if split == "all":
        return np.arange(len(corpus.ptr) - 1)
    chosen = np.flatnonzero(_known_splits(corpus, record) == split)
    if not len(chosen):
        raise InputError(f"{corpus.turns['file'].iat[0]}: no dialogue is in the {split} split")
    return chosen


def dialogues_to_score(corpus: Corpus, record: SplitRecord) -> tuple[str, np.ndarray]:
    """The name and dialogues of the labelled part that had least to do with a run's training."""
    known, labelled = _known_splits(corpus, record), _labelled(corpus)
    candidates = [
        ("test", _given_splits(corpus) == "test"),
        ("unseen" if (labelled & (known == "")).any() else "test", np.isin(known, ["test", ""])),
        ("val", known == "val"),
        ("train", known == "train"),
    ]
    for name, chosen in candidates:
        if (chosen & labelled).any():
            return name, np.flatnonzero(chosen & labelled)
    raise InputError(f"{corpus.turns['file'].iat[0]}: no turn has a label to score against")


def _known_splits(corpus: Corpus, record: SplitRecord) -> np.ndarray:
    given = _given_splits(corpus)
    used = {fingerprint: split for split, members in record.items() for fingerprint in members}
    recalled = [used.get(key, own) for key, own in zip(_fingerprints(corpus), given, strict=True)]
    return np.where(np.isin(given, ["train", ""]), recalled, given)


def _first_turns(corpus: Corpus, column: str) -> np.ndarray:
    return corpus.turns[column].iloc[corpus.order[corpus.ptr[:-1]]].astype(str).to_numpy(object)


def _given_splits(corpus: Corpus) -> np.ndarray:
    return _first_turns(corpus, "split")


def _labelled(corpus: Corpus) -> np.ndarray:
    has_label = (corpus.turns["label"] != "").to_numpy(bool)
    return np.logical_or.reduceat(has_label[corpus.order], corpus.ptr[:-1])


def _shuffled(dialogues: np.ndarray, names: np.ndarray, seed: int) -> np.ndarray:
    """Ordered by a hash of the name, so that neither row order nor a library's version matters."""
    keys = [hashlib.sha256(f"{seed} {name}".encode()).hexdigest() for name in names[dialogues]]
    return dialogues[np.argsort(keys, kind="stable")]


def _fingerprints(corpus: Corpus) -> np.ndarray:
    # Without text, only the labels tell two dialogues of one name and cast apart.
    content = "text" if "text" in corpus.turns else "label"
    turns = corpus.turns[["dialogue", "speaker", content]].astype(str)
    hashes = pd.util.hash_pandas_object(turns, index=False).to_numpy()
    sums = np.add.reduceat(hashes[corpus.order], corpus.ptr[:-1])
    return np.array([f"{value:016x}" for value in sums.tolist()], dtype=object)
