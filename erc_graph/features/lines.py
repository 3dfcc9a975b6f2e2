"""Text that stays text, for an encoder that is part of the model."""

from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from erc_graph.errors import InputError
from erc_graph.io.corpus import Corpus

SOURCE = {"kind": "lines"}
"""What a run records in place of an extractor."""


@dataclass(frozen=True, slots=True)
class Line:
    """A turn as an encoder reads it. It is false, and so missing, if nothing was said."""

    speaker: str = ""
    text: str = ""

    def __bool__(self) -> bool:
        return bool(self.text)

    def __str__(self) -> str:
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


def spoken_lines(corpus: Corpus) -> np.ndarray:
    """A `Line` for each turn, in input order."""
    texts = [text.strip() for text in corpus.turns.get("text", [""] * len(corpus))]
    if "text" in corpus.vectors and not any(texts):
        raise InputError("a fine-tuned encoder reads words, not text vectors; supply the text")
    return np.array([*map(Line, corpus.turns["speaker"], texts)], dtype=object)


def are_lines(rows: object) -> TypeGuard[np.ndarray]:
    return isinstance(rows, np.ndarray) and rows.dtype == object


def is_present(rows: np.ndarray) -> np.ndarray:
    """Which of some lines, or of some vectors, are not missing."""
    return rows.astype(bool) if are_lines(rows) else ~np.isnan(rows).all(1)


def without(rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Lines or vectors, with the `hidden` ones made missing."""
    rows = rows.copy()
    rows[hidden] = Line() if are_lines(rows) else np.nan
    return rows
