"""Conversations as every reader returns them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd


class Vectors(Protocol):
    """A float32 `[rows, width]` array, or anything that gathers rows like one, perhaps from disk.

    A row of NaN is a missing modality; a lone NaN is one unknown value.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Corpus:
    """Utterances in input order, and how they group into dialogues.

    Attributes:
        name: The known corpus this is (`"meld"`, `"iemocap"`...), or `""`.
        table: The input's own columns, a row an utterance, to repeat beside predictions.
        turns: The same rows under fixed names. Always `dialogue`, `speaker`, `label` (one of
            `label_names`, or `""`), `split` (`train`, `val`, `test` or `""`), `file` and `row`.
            Where the input has them: `text`, `audio` and `video` (absolute paths, or `""`),
            `start` and `end` (seconds into that file, or NaN for all of it),
            `audio_seconds` and `video_seconds` (the length to expect of a ready-cut clip).
        order: Row numbers, dialogue after dialogue, each in spoken order.
        ptr: Dialogue `d` is the rows `order[ptr[d]:ptr[d + 1]]`.
        label_names: The classes, in index order.
        vectors: Features that came with the input, by modality, in input order.
        sources: The files that were read, which no output may replace.
        vector_names: The names of the columns of `vectors`, where a header gave them.
        extractors: By modality, any that suits this input better than the usual default.
        from_papers: Whether it is one of the papers' feature pickles.
        task: What `label` holds. Several labels or ratings are joined by `, `; `none` is no label.
        text_layers: A pickle's several layers of text features, of which `vectors` has the first.
    """

    name: str
    table: pd.DataFrame
    turns: pd.DataFrame
    order: np.ndarray
    ptr: np.ndarray
    label_names: list[str]
    vectors: dict[str, Vectors] = field(default_factory=dict)
    sources: tuple[Path, ...] = ()
    vector_names: dict[str, list[str]] = field(default_factory=dict)
    extractors: dict[str, str] = field(default_factory=dict)
    from_papers: bool = False
    task: str = "classification"
    text_layers: tuple[Vectors, ...] = ()

    def __repr__(self) -> str:
        sizes = f"dialogues={len(self.ptr) - 1}, utterances={len(self)}"
        return f"Corpus({self.name!r}, {sizes}, label_names={self.label_names})"

    def __len__(self) -> int:
        return len(self.turns)

    def place(self, row: int) -> str:
        """Where utterance `row` stands in the input, for messages."""
        return f"{self.turns['file'].iat[row]}, row {self.turns['row'].iat[row]}"
