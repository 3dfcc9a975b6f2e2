"""What a run keeps of its dialogues, and how it knows them again in other data."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from erc_graph.constants import SPLITS
from erc_graph.data.contents import Contents
from erc_graph.data.copies import copies, find_groups, first_turns, is_telling, least_in_group
from erc_graph.data.overlap import Exposure
from erc_graph.data.splits import NO_SPLIT, TEST, TRAIN, VAL, has_labels, split_numbers
from erc_graph.errors import InputError
from erc_graph.io.corpus import Corpus

logger = logging.getLogger(__name__)

# For each split, the fingerprints and names of its dialogues.
SplitRecord = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Memory:
    """A run's dialogues, without their text.

    Attributes:
        fingerprints: Of each one's id, speakers and words together.
        split: Each one's place in `SPLITS`, or `NO_SPLIT`.
        earliest: The least `split` in its group.
    """

    contents: Contents
    fingerprints: np.ndarray
    split: np.ndarray
    earliest: np.ndarray

    @classmethod
    def of(
        cls, corpus: Corpus, contents: Contents, groups: np.ndarray, splits: dict[str, np.ndarray]
    ) -> Self:
        split = split_numbers(splits, len(groups))
        return cls(contents, _fingerprints(corpus), split, least_in_group(split, groups))

    def __add__(self, other: Self) -> Self:
        ours, theirs = self.arrays(), other.arrays()
        return self.from_arrays({k: np.append(ours[k], theirs[k]) for k in ours if k in theirs})

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"fingerprints": self.fingerprints, "split": self.split, "earliest": self.earliest}
        return self.contents.arrays() | own

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        own = arrays["fingerprints"], arrays["split"], arrays["earliest"]
        return cls(Contents.from_arrays(arrays), *own)

    def recall(self, corpus: Corpus, contents: Contents) -> tuple[np.ndarray, np.ndarray]:
        """For each dialogue, the earliest split that had it, and whether the test split did."""
        both, count = self.contents + contents, len(self.contents)
        fingerprints = np.append(self.fingerprints, _fingerprints(corpus))
        alike = copies(both, count)
        if "text" not in corpus.turns:  # labels stood in for the words, and may agree by chance
            fingerprints += both.wholes
        facts = np.full((2, len(both)), NO_SPLIT)
        facts[:, :count] = self.earliest, np.where(self.split == TEST, TEST, NO_SPLIT)
        by_name, by_content = (
            np.stack([least_in_group(fact, groups)[count:] for fact in facts])
            for groups in (fingerprints, alike)
        )
        # Of many a short "ok", the one with this id is the one.
        named = (by_name[0] != NO_SPLIT) & ~is_telling(both)[count:]
        earliest, tested = np.where(named, by_name, np.minimum(by_name, by_content))
        return earliest, tested == TEST


@dataclass(frozen=True)
class Acquaintance(Exposure):
    """How a run knows a corpus. `tested` says which dialogues its own test split held."""

    corpus: Corpus
    tested: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, record: SplitRecord, memory: Memory | None) -> Self:
        """A run without a `memory` is from before runs had one."""
        groups = find_groups(corpus, contents := Contents.of(corpus))
        if memory:
            earliest, tested = memory.recall(corpus, contents)
        else:
            keys = pd.Index(_hexadecimal(_fingerprints(corpus)))
            member = [keys.isin(record.get(split, ())) for split in SPLITS]
            earliest, tested = np.select(member, [TRAIN, VAL, TEST], NO_SPLIT), member[TEST]
            if (earliest == NO_SPLIT).any():
                logger.warning(
                    "This run knows its dialogues only under their old ids and speakers, so copies "
                    "of them count as new; train it again to have them known by their content"
                )
        return cls(groups, least_in_group(earliest, groups), corpus, tested)

    def dialogues_in(self, split: str) -> np.ndarray:
        """The dialogues of one split, or of `all`, counting those that the run held out itself."""
        if split not in (*SPLITS, "all"):
            raise InputError(f"unknown split {split!r}; choose train, val, test or all")
        chosen = np.flatnonzero((self._splits() == split) | (split == "all"))
        if not len(chosen):
            raise InputError(f"{self._file}: no dialogue is in the {split} split")
        return chosen

    def dialogues_to_score(self) -> tuple[str, np.ndarray]:
        """The name and dialogues of the labelled part that had least to do with the training."""
        known, labelled = self._splits(), has_labels(self.corpus)
        given_test = first_turns(self.corpus, "split") == "test"
        # The run's own test split stands as it was given, and any other loses what the run met.
        met = given_test & (self.earliest < TEST) & ~self.tested
        known[met] = np.array(SPLITS)[self.earliest[met]]
        held_out = "unseen" if (labelled & (known == "")).any() else "test"
        candidates = [
            ("test", given_test & ~met),
            (held_out, np.isin(known, ["test", ""])),
            ("val", known == "val"),
            ("train", known == "train"),
        ]
        for name, chosen in candidates:
            if (chosen & labelled).any():
                if name in ("test", "unseen") and (count := met.sum()):
                    logger.warning("Leaving out %d test dialogues that the run has met", count)
                return name, np.flatnonzero(chosen & labelled)
        raise InputError(f"{self._file}: no turn has a label to score against")

    def _splits(self) -> np.ndarray:
        given = first_turns(self.corpus, "split")
        recalled = np.isin(given, ["train", ""]) & (self.earliest != NO_SPLIT)
        return np.where(recalled, np.array([*SPLITS, ""], dtype=object)[self.earliest], given)

    @property
    def _file(self) -> str:
        return self.corpus.turns["file"].iat[0]


def record_splits(corpus: Corpus, splits: dict[str, np.ndarray]) -> SplitRecord:
    """The content of `splits.json`."""
    fingerprints, names = _hexadecimal(_fingerprints(corpus)), first_turns(corpus, "dialogue")
    return {
        split: dict(zip(fingerprints[chosen], names[chosen], strict=True))
        for split, chosen in splits.items()
    }


def _fingerprints(corpus: Corpus) -> np.ndarray:
    # Without text, only the labels tell two dialogues of one name and cast apart.
    content = "text" if "text" in corpus.turns else "label"
    turns = corpus.turns[["dialogue", "speaker", content]].astype(str)
    hashes = pd.util.hash_pandas_object(turns, index=False).to_numpy()
    return np.add.reduceat(hashes[corpus.order], corpus.ptr[:-1]).view(np.int64)


def _hexadecimal(hashes: np.ndarray) -> np.ndarray:
    return np.array([f"{value:016x}" for value in hashes.view(np.uint64).tolist()], dtype=object)
