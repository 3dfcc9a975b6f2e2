"""Dialogues as rows of features, and batches cut straight from those rows."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch

from erc_graph.config import Config
from erc_graph.data.scaling import CHUNK_VALUES, Scaler
from erc_graph.features.lines import are_lines, is_present, without
from erc_graph.graph import DialogueGraph, batch_dialogues, speaker_slots
from erc_graph.io.corpus import Corpus, Vectors
from erc_graph.targets import Target

# Features up to this many values a modality are scaled once; larger ones stay where they are.
IN_MEMORY_VALUES = 2**27


@dataclass(frozen=True)
class DialogueSet:
    """What a model needs of a corpus. All but `order` and `ptr` have the input's row order.

    `role` counts the run's roles from 1. `fold` says which linear fit left a training turn out,
    and `lesson` what a teacher made of it.
    For a model with its own encoder, the rows of text are lines in place of vectors.
    """

    vectors: dict[str, Vectors]
    speaker: np.ndarray
    y: np.ndarray
    order: np.ndarray
    ptr: np.ndarray
    role: np.ndarray
    fold: np.ndarray | None = None
    lesson: np.ndarray | None = None

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        vectors: Mapping[str, Vectors],
        scalers: Mapping[str, Scaler],
        target: Target,
        roles: Sequence[str],
    ) -> Self:
        names = corpus.turns["speaker"].to_numpy(object)
        speaker = np.empty(len(corpus), dtype=np.int64)
        for rows in np.split(corpus.order, corpus.ptr[1:-1]):
            speaker[rows] = speaker_slots(names[rows])
        scaled = {m: _scaled(x, scalers[m]) if m in scalers else x for m, x in vectors.items()}
        role = 1 + pd.Index(roles, dtype=object).get_indexer(corpus.turns.get("role", names))
        y = target.encode(corpus.turns["label"])
        return cls(scaled, speaker, y, corpus.order, corpus.ptr, role)

    @property
    def numbers(self) -> np.ndarray:
        """The number of every dialogue."""
        return np.arange(len(self.ptr) - 1)

    @property
    def dialogue(self) -> np.ndarray:
        """The number of each row's dialogue."""
        return self.numbers.repeat(np.diff(self.ptr))[np.argsort(self.order)]

    def lengths(self, dialogues: np.ndarray) -> np.ndarray:
        return self.ptr[dialogues + 1] - self.ptr[dialogues]

    def rows(self, dialogues: np.ndarray) -> np.ndarray:
        return rows_of(self.order, self.ptr, dialogues)

    def cut(self, dialogues: np.ndarray, size: int, utterances: int) -> Iterator[np.ndarray]:
        """Cut `dialogues` into runs of at most `size`, which hold at most `utterances` turns.

        Turns are counted as if padded, since some models do pad. A longer dialogue goes alone.
        """
        start = longest = 0
        for end, length in enumerate(self.lengths(dialogues).tolist()):
            longest = max(longest, length)
            count = end - start + 1
            if count > 1 and (count > size or count * longest > utterances):
                yield dialogues[start:end]
                start, longest = end, length
        if len(dialogues):
            yield dialogues[start:]

    def batch(
        self, dialogues: np.ndarray, config: Config, text_only: np.ndarray | None = None
    ) -> DialogueGraph:
        """One batch; in the dialogues flagged `text_only`, turns that have text lose the rest."""
        rows, lengths = self.rows(dialogues), self.lengths(dialogues)
        features = {name: vectors[rows] for name, vectors in self.vectors.items()}
        if text_only is not None and text_only.any() and "text" in features:
            dropped = np.repeat(text_only, lengths) & is_present(features["text"])
            for name in features.keys() - {"text"}:
                features[name] = without(features[name], dropped)
        graph = batch_dialogues(
            {m: x.tolist() if are_lines(x) else torch.from_numpy(x) for m, x in features.items()},
            lengths,
            self.speaker[rows],
            self.y[rows],
            gamma=config.gamma,
            window=config.window,
            role=self.role[rows],
            edges=False,
        )
        for name, values in (("fold", self.fold), ("lesson", self.lesson)):
            if values is not None:
                graph[name] = torch.from_numpy(values[rows])
        return graph


def rows_of(order: np.ndarray, ptr: np.ndarray, dialogues: np.ndarray) -> np.ndarray:
    """The input rows of `dialogues`, one after another, each in spoken order."""
    lengths = ptr[dialogues + 1] - ptr[dialogues]
    offsets = ptr[dialogues] - (lengths.cumsum() - lengths)
    return order[np.repeat(offsets, lengths) + np.arange(lengths.sum())]


def select(corpus: Corpus, dialogues: np.ndarray) -> Corpus:
    """Some dialogues of a corpus, with their rows still in input order."""
    spoken = rows_of(corpus.order, corpus.ptr, dialogues)
    kept = np.sort(spoken)
    return dataclasses.replace(
        corpus,
        table=corpus.table.iloc[kept].reset_index(drop=True),
        turns=corpus.turns.iloc[kept].reset_index(drop=True),
        order=np.searchsorted(kept, spoken),
        ptr=np.concatenate([[0], np.diff(corpus.ptr)[dialogues].cumsum()]),
        vectors={name: _Selected(vectors, kept) for name, vectors in corpus.vectors.items()},
        text_layers=tuple(_Selected(layer, kept) for layer in corpus.text_layers),
    )


@dataclass(frozen=True)
class _Selected:
    vectors: Vectors
    kept: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.kept), self.vectors.shape[1]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.vectors[self.kept[rows]]


@dataclass(frozen=True)
class _Scaled:
    vectors: Vectors
    scaler: Scaler

    @property
    def shape(self) -> tuple[int, ...]:
        return self.vectors.shape

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.scaler(self.vectors[rows])


def _scaled(vectors: Vectors, scaler: Scaler) -> Vectors:
    lazy, (length, width) = _Scaled(vectors, scaler), vectors.shape
    if length * width > IN_MEMORY_VALUES:
        return lazy
    scaled = np.empty((length, width), dtype=np.float32)
    for rows in np.array_split(np.arange(length), -(-length * width // CHUNK_VALUES)):
        scaled[rows] = lazy[rows]
    return scaled
