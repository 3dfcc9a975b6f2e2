"""What a reader found, before its columns are interpreted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .corpus import Vectors


@dataclass
class Source:
    """A table indexed by `(file, row)`, and what its reader knows beyond the cells.

    Attributes:
        table: The input's own columns.
        name: The known corpus this is, or `""`.
        classes: That corpus's label order.
        implied: Columns under our names that the layout implies, such as clips beside the table.
            The table's own columns come first; `None` says that there is no such column.
        vectors: Features in row order.
        vector_names: The names of their columns, where a header gave them.
        files: Files read besides those in the index.
        extractors: By modality, any that suits this input better than the usual default.
        from_papers: Whether it is one of the papers' feature pickles.
        text_layers: As in `Corpus`.
    """

    table: pd.DataFrame
    name: str = ""
    classes: Sequence[str] = ()
    implied: dict[str, pd.Series | None] = field(default_factory=dict)
    vectors: dict[str, Vectors] = field(default_factory=dict)
    vector_names: dict[str, list[str]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    extractors: dict[str, str] = field(default_factory=dict)
    from_papers: bool = False
    text_layers: tuple[Vectors, ...] = ()


def located(table: pd.DataFrame, file: Path | str, rows: Iterable | None = None) -> pd.DataFrame:
    """Index a table by `(file, row)`, counting from 1 unless `rows` says otherwise."""
    rows = np.arange(1, len(table) + 1) if rows is None else rows
    return table.set_axis(pd.MultiIndex.from_product([[str(file)], rows]))


def refuse(cells: pd.Series, bad: pd.Series | np.ndarray, problem: str) -> None:
    """Raise at the first bad cell of a located column; `{}` in `problem` stands for its value."""
    rows = np.flatnonzero(bad)
    if len(rows):
        file, row = cells.index[rows[0]]
        more = f" ({len(rows)} rows in all)" if len(rows) > 1 else ""
        value = repr(str(cells.iat[rows[0]])[:80])
        raise InputError(f"{file}, row {row}: {problem.replace('{}', value, 1)}{more}")


def listing(items: Iterable, limit: int = 12) -> str:
    """The first few items, on one line."""
    names = [" ".join(str(item).split())[:60] for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
