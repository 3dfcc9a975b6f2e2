"""Dialogues as hashes of what is said in them, free of ids, speakers and labels."""

import hashlib
import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from erc_graph.data.scaling import CHUNK_VALUES
from erc_graph.io.cells import map_distinct
from erc_graph.io.corpus import Corpus, Vectors
from erc_graph.modalities import in_order

# A size counts bytes of text, without spaces and without turns that the dialogue has had before.
# Below the first, strangers say the same by chance. From the second, over two turns, they do not.
TELLING_SIZE, UNMISTAKABLE_SIZE = 32, 80
# A turn without text counts as a sentence at most, and a one-hot vector as a word.
_SIZE_OF_A_SIGNAL, _SIZE_OF_A_VALUE = 40, 8
_BYTES_OF_A_FILE = 2**16
_ARRAYS = ("stages", "lengths", "sizes", "transcripts")
_MEDIA = {"audio-file": "audio", "video-file": "video"}

Hashed = tuple[np.ndarray, np.ndarray]  # a hash and a size for each turn; 0 and 0 for nothing


@dataclass(frozen=True)
class Contents:
    """What dialogues are known by. Runs store it, so a change to a hash is a change of format.

    Attributes:
        stages: For each turn in spoken order, a hash of its dialogue so far if that is
            unmistakable or complete, and otherwise 0.
        lengths: Each dialogue's number of turns.
        sizes: How much each dialogue says.
        transcripts: For an unmistakable dialogue with text in every turn, a hash of that text
            wherever its turns begin, and otherwise 0.
        signals: For a dialogue that is not unmistakable, a hash of its media and one of each
            modality's vectors. They tell apart two recordings of one sentence.
    """

    stages: np.ndarray
    lengths: np.ndarray
    sizes: np.ndarray
    transcripts: np.ndarray
    signals: dict[str, np.ndarray]

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        first, last, lengths = corpus.ptr[:-1], corpus.ptr[1:] - 1, np.diff(corpus.ptr)
        dialogue = np.arange(len(lengths)).repeat(lengths)
        position = np.arange(len(corpus)) - first[dialogue]

        def so_far(values: np.ndarray) -> np.ndarray:
            sums = values.cumsum()
            return sums - (sums - values)[first][dialogue]

        texts = _texts(corpus)
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        turns = np.where(has_text := sizes > 0, _mixed(texts), 0)
        media = [name for name in _MEDIA if _MEDIA[name] in corpus.turns]
        names = [*media, *in_order(sorted(corpus.vectors))]
        for name in names:  # a turn without text is known by the first that it has
            hashes, weights = _signal(corpus, name, sizes == 0)
            turns, sizes = turns + hashes, sizes + weights
        sizes[pd.Index(turns + dialogue).duplicated()] = 0
        said = so_far(sizes)
        unmistakable = (said >= UNMISTAKABLE_SIZE) & (so_far(sizes > 0) > 1)
        # Where chance is ruled out, order is ignored, since a second export may have another.
        stages = np.where(unmistakable, so_far(turns), 0)
        stages[last] = np.where(unmistakable, stages, so_far(_mixed(turns + position)))[last]

        written = unmistakable[last] & np.logical_and.reduceat(has_text, first)
        transcripts = np.zeros(len(lengths), np.int64)
        spans = zip(first[written], last[written] + 1, strict=True)
        transcripts[written] = _mixed(np.array([b"".join(texts[a:b]) for a, b in spans], object))

        doubtful = ~unmistakable[last][dialogue]
        signals = {}
        for name in names:  # vectors of a text add nothing to it
            hashes, _ = _signal(corpus, name, doubtful & ~has_text if name == "text" else doubtful)
            signals[name] = np.add.reduceat(hashes, first)
        return cls(stages, lengths, said[last], transcripts, signals)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def wholes(self) -> np.ndarray:
        """Each dialogue's last stage."""
        return self.stages[self.lengths.cumsum() - 1]

    def __add__(self, other: Self) -> Self:
        """The dialogues of both, with the signals that both have."""
        ours, theirs = self.arrays(), other.arrays()
        return self.from_arrays({k: np.append(ours[k], theirs[k]) for k in ours if k in theirs})

    def arrays(self) -> dict[str, np.ndarray]:
        signals = {f"signals.{name}": hashes for name, hashes in self.signals.items()}
        return {name: getattr(self, name) for name in _ARRAYS} | signals

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        signals = {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith("signals.")}
        return cls(**{name: arrays[name] for name in _ARRAYS}, signals=signals)


def _texts(corpus: Corpus) -> np.ndarray:
    """Each turn's text in spoken order, as bytes without case or spaces."""
    if "text" not in corpus.turns:
        return np.full(len(corpus), b"", dtype=object)
    texts = corpus.turns["text"].to_numpy(object)[corpus.order]
    folded = (unicodedata.normalize("NFKC", text).casefold() for text in texts)
    return np.array(["".join(text.split()).encode() for text in folded], dtype=object)


def _signal(corpus: Corpus, name: str, chosen: np.ndarray) -> Hashed:
    """Some media or a modality's vectors, for the `chosen` turns alone."""
    hashes, sizes = np.zeros((2, len(corpus)), np.int64)
    if len(rows := corpus.order[chosen]):
        hashes[chosen], sizes[chosen] = (
            _clips(corpus.turns.iloc[rows], _MEDIA[name])
            if name in _MEDIA
            else _vectors(corpus.vectors[name], corpus.vector_names.get(name), rows)
        )
    return np.where(sizes > 0, hashes, 0), sizes


def _vectors(vectors: Vectors, names: list[str] | None, rows: np.ndarray) -> Hashed:
    width = vectors.shape[1]
    factors = _mixed(np.argsort(np.argsort(names)) + 1 if names else np.arange(width) + 1) | 1
    hashes, counts = [], []
    for chunk in np.array_split(rows, min(-(-len(rows) * width // CHUNK_VALUES), len(rows))):
        values = np.asarray(vectors[chunk], np.float32)
        known = np.abs(values) > 0
        hashes.append(np.einsum("ij,j->i", values.view(np.int32) * known, factors))
        counts.append(known.sum(1))
    sizes = (np.concatenate(counts) * _SIZE_OF_A_VALUE).clip(max=_SIZE_OF_A_SIGNAL)
    return _mixed(np.concatenate(hashes)), sizes


def _clips(turns: pd.DataFrame, column: str) -> Hashed:
    hashes = files = map_distinct(turns[column], _file_hash, np.int64).to_numpy()
    for seconds in turns.reindex(columns=["start", "end"]).to_numpy(float).T:
        hashes = _mixed(hashes + np.nan_to_num(1000 * seconds).round().astype(np.int64))
    return hashes, np.where(files != 0, _SIZE_OF_A_SIGNAL, 0)


def _file_hash(path: str) -> int:
    """Of the size and the middle, which outlast a new name and take one read; 0 for no file."""
    try:
        if not Path(path).is_file():
            return 0
        with Path(path).open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - _BYTES_OF_A_FILE, 0) // 2)
            content = b"%d " % size + file.read(_BYTES_OF_A_FILE)
    except OSError:  # extraction reports it
        return 0
    return int.from_bytes(hashlib.sha256(content).digest()[:8], signed=True)


def _mixed(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(values, categorize=False).view(np.int64)
