"""Several labels a turn, from one column of lists or from a column for each label."""

import logging
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..constants import NO_LABELS, PARTS
from ..emotions import neutral_classes
from ..errors import InputError
from .cells import fold, map_distinct, natural_key, to_text, unify
from .labels import MARKS, is_no_label, parts_of
from .source import listing, refuse

logger = logging.getLogger(__name__)

_YES, _NO = {"1", "1.0", "true", "yes", "y", "x", "✓"}, {"0", "0.0", "false", "no", "n", ""}
_EMPTY_SET = re.compile(rf"{NO_LABELS}|\[ *\]|\( *\)|\{{ *\}}")


def read_label_sets(
    columns: pd.DataFrame, label_names: Sequence[str] | None, known: Sequence[str] = ()
) -> tuple[pd.Series, list[str]]:
    """Each turn's labels as text, such as `anger, fear` or `none`, and all the labels."""
    cells = _from_columns(columns) if columns.shape[1] > 1 else columns.iloc[:, 0].map(_as_text)
    known = known or (list(map(str, columns)) if columns.shape[1] > 1 else ())
    sets = _split(cells, label_names or known)
    if (width := _flags_a_cell(sets.values())) and len(label_names or range(width)) == width:
        known = label_names or [*map(str, range(width))]
        sets = {
            cell: flags and [name for name, f in zip(known, flags, strict=True) if f in _YES]
            for cell, flags in sets.items()
        }
    found = unify(
        pd.Series([name for names in sets.values() for name in names or ()], dtype=object)
    )
    if label_names is None and known and {*map(fold, found)} <= {*map(fold, known)}:
        label_names = known
    names = list(sorted({*found}, key=natural_key) if label_names is None else label_names)
    number = {fold(name): place for place, name in enumerate(names)}
    if len(number) < len(names) or number.keys() & {"", NO_LABELS} or "," in "".join(names):
        raise InputError(
            f"the labels {listing(names)} must differ, hold no comma, and not be {NO_LABELS!r}"
        )
    refuse(
        cells,
        map_distinct(cells, lambda c: any(fold(n) not in number for n in sets[c] or ()), bool),
        f"unknown label in {{}}; use {listing(names, 40)} or {NO_LABELS}, or leave the cell empty",
    )

    def spelled(cell: str) -> str:
        if (own := sets[cell]) is None:
            return ""
        return PARTS.join(names[i] for i in sorted({number[fold(n)] for n in own})) or NO_LABELS

    if "" in sets and len(sets) > 1 and [] not in sets.values() and not neutral_classes(names):
        logger.warning(
            "%d turns with an empty label count as unlabelled; write %s where no label applies",
            (cells == "").sum(),
            NO_LABELS,
        )
    return map_distinct(cells, spelled), names


def is_flag(cells: pd.Series) -> np.ndarray:
    return map_distinct(cells.map(_as_text), lambda c: fold(c) in _YES | _NO, bool).to_numpy()


def _from_columns(columns: pd.DataFrame) -> pd.Series:
    """A row of 0s has no label, and one of empty cells is unlabelled."""
    texts = columns.map(_as_text)
    said = texts.apply(map_distinct, args=(lambda cell: not is_no_label(fold(cell), "01"), bool))
    for name, cells in texts.items():
        fix = "write 1 or 0; for ratings, the task is regression"
        refuse(cells, said.any(axis=1) & ~is_flag(cells), f"column {name!r} holds {{}}; {fix}")
    chosen = texts.apply(map_distinct, args=(lambda cell: fold(cell) in _YES, bool)).to_numpy()
    names = np.array([*map(str, columns)])
    joined = [PARTS.join(names[row]) or NO_LABELS for row in chosen]
    return pd.Series(joined, columns.index, object).where(said.any(axis=1), "")


def _as_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | set | np.ndarray):
        return f"[{PARTS.join(map(to_text, cell))}]"
    return to_text(cell)


def _split(cells: pd.Series, classes: Sequence[str]) -> dict[str, list[str] | None]:
    """The labels in each distinct cell; `None` where it is unlabelled."""
    whole = {*map(fold, classes)}
    # A mark that is within a listed class, as in happy/excited, parts nothing.
    marks = "|".join(m for m in MARKS if not any(re.search(m, name) for name in classes))
    parted = {cell: parts_of(cell, marks or ",") for cell in cells.unique()}
    alone = whole | {fold(parts[0]) for parts in parted.values() if len(parts) == 1}

    def labels(cell: str) -> list[str] | None:
        if _EMPTY_SET.fullmatch(key := fold(cell)):
            return []
        if key not in whole and is_no_label(key, alone):
            return None
        words = parts_of(cell, " ")
        by_spaces = key not in whole and len(words) > 1 and {*map(fold, words)} <= alone
        return words if by_spaces else parted[cell]

    return {cell: labels(cell) for cell in parted}


def _flags_a_cell(sets: Collection[list[str] | None]) -> int:
    """How many, if every cell is a row of flags such as `[0, 1, 0]`; or else 0."""
    given = [names for names in sets if names is not None]
    widths, words = {*map(len, given)}, {name for names in given for name in names}
    are_flags = len(widths) == 1 and words <= {"0", "1", "0.0", "1.0"}
    return max(widths) if are_flags and max(widths) > 1 else 0
