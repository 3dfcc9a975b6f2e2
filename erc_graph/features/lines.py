"""A corpus's turns as lines, for an encoder that reads them in their conversation."""

from typing import TypeGuard

import numpy as np

from erc_graph.errors import InputError
from erc_graph.io.corpus import Corpus
from erc_graph.portable.lines import Line, dialogue_lines

SOURCE = {"kind": "lines"}
"""What a run records in place of an extractor, if the encoder is part of its model."""


def spoken_lines(corpus: Corpus) -> np.ndarray:
    """A `Line` for each turn, in input order. Without a `role` column, every name is a role."""
    turns, lines = corpus.turns, np.empty(len(corpus), dtype=object)
    texts = turns["text"].to_numpy(object) if "text" in turns else np.full(len(corpus), "", object)
    if "text" in corpus.vectors and not any(text.strip() for text in texts):
        raise InputError("this encoder reads words, not text vectors; supply the text")
    columns = (
        turns["speaker"].to_numpy(object),
        turns.get("role", turns["speaker"]).to_numpy(object),
        texts,
    )
    for rows in np.split(corpus.order, corpus.ptr[1:-1]):
        lines[rows] = dialogue_lines(*(column[rows].tolist() for column in columns))
    return lines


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
