"""Feature vectors that come with the input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import fold, to_text
from .corpus import Vectors
from .limits import check_array
from .source import listing, refuse


class MappedVectors:
    """An npy file, or an array already mapped, whose rows become float32 as they are gathered."""

    def __init__(self, origin: Path | np.memmap) -> None:
        if isinstance(origin, Path):
            origin = origin.absolute()
            self.array = np.load(origin, mmap_mode="r", allow_pickle=False)
        else:
            self.array = origin
        self.origin = origin
        check_matrix(self.array, self.array.filename)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray:
        return to_float32(self.array[rows], self.array.filename, rows)

    def __reduce__(self) -> tuple:
        return MappedVectors, (self.origin,)  # a worker process maps the file, not a copy of it


def check_matrix(array: np.ndarray, where: Path | str) -> None:
    if array.ndim != 2 or not array.shape[1] or array.dtype.kind not in "biuf":
        raise InputError(
            f"{where}: found {array.dtype} values of shape {list(array.shape)}; "
            "give numbers of shape [utterances, width]"
        )


def to_float32(array: np.ndarray, where: Path | str, rows: Any = None) -> np.ndarray:
    """`rows` are the array's 0-based rows in `where`, if it is not the whole of it."""
    with np.errstate(over="ignore"):
        array = np.asarray(array, dtype=np.float32)
    if (infinite := np.flatnonzero(np.isinf(array).any(axis=-1))).size:
        row = infinite[0] if rows is None else np.r_[rows][infinite[0]]
        raise InputError(f"{where}, row {row + 1}: an infinite value; use NaN for an unknown one")
    return array


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0


def holds_vectors(cells: pd.Series) -> bool:
    values = cells.to_numpy() if cells.dtype == object else ()
    return {*map(type, values)} != {str} and any(map(_is_vector, values))


def stack_cells(cells: pd.Series) -> np.ndarray:
    """A located column with a vector in each cell, or nothing where the modality is missing."""
    name = f"the {cells.name} vector"
    rows = [_numbers(cell) for cell in cells]
    refuse(cells, np.array([row is None for row in rows]), f"{name} {{}} is not a list of numbers")
    filled = [row for row in rows if row is not None and len(row)]
    widths = pd.Series([len(row) for row in rows if row is not None], index=cells.index)
    width = len(filled[0]) if filled else 1
    refuse(widths, ~widths.isin([0, width]), f"{name} has width {{}}, and earlier ones {width}")
    check_array(len(rows) * width, cells.index[0][0])
    matrix = np.full((len(rows), width), np.nan, dtype=np.float32)
    if filled:
        matrix[widths.to_numpy() > 0] = filled
    refuse(cells, np.isinf(matrix).any(axis=1), f"{name} is infinite; use NaN for unknown values")
    return matrix


def _numbers(cell: Any) -> np.ndarray | None:
    if not _is_vector(cell):
        return None if to_text(cell) else np.empty(0)
    try:
        row = np.asarray(cell.tolist() if hasattr(cell, "detach") else cell, dtype=np.float32)
    except TypeError, ValueError:
        return None
    return row if row.ndim == 1 else None


def in_column_order(
    vectors: Vectors, names: Sequence[str], wanted: Sequence[str], where: str
) -> Vectors:
    """Features with named columns in the order that `wanted` names them; others as they are."""
    ours, theirs = ([fold(name) for name in each] for each in (names, wanted))
    if not ours or len(ours) != len(theirs) or ours == theirs:
        return vectors
    if sorted(ours) != sorted(theirs) or len(set(ours)) < len(ours):
        raise InputError(
            f"{where} has the columns {listing(names)} in place of {listing(wanted)}; "
            "supply the same features under the same names"
        )
    return vectors[np.arange(vectors.shape[0])][:, [ours.index(name) for name in theirs]]
