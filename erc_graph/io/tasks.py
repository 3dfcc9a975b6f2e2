"""Where a table has the labels of a task other than classification."""

from collections.abc import Sequence

import pandas as pd

from ..errors import InputError
from .columns import Columns, column_key, key_columns, match_columns
from .label_sets import is_flag, read_label_sets
from .ratings import DIMENSIONS, holds_numbers, read_ratings
from .source import listing


def label_columns(
    table: pd.DataFrame,
    columns: Columns,
    task: str,
    label_names: Sequence[str] | None,
    labels: bool,
) -> list[str]:
    """Those that the user named; or else those named as the labels or as usual dimensions are."""
    where, by_key = table.index[0][0], {column_key(name): name for name in table}
    if not labels:  # they are passed over, whether or not they are there
        wanted = [*(label_names or ()), *DIMENSIONS]
        return [by_key[key] for key in map(column_key, wanted) if key in by_key]
    if several := key_columns(table.columns, columns, where, "label"):
        return several
    one = [
        name
        for role, name in match_columns(table.columns, columns, where).items()
        if role == "label"
    ]
    if "label" in columns:
        return one
    if label_names and all(column_key(name) in by_key for name in label_names):
        return [by_key[column_key(name)] for name in label_names]
    usual = [by_key[key] for key in DIMENSIONS if key in by_key]
    if task == "regression" and usual and not label_names:
        if one and holds_numbers(table[one[0]]):
            raise InputError(
                f"{where}: the ratings could be {one[0]!r} or {listing(usual)}; choose, as in "
                f"--column label={','.join(usual)}"
            )
        return usual
    return one


def read_labels(
    columns: pd.DataFrame, task: str, label_names: Sequence[str] | None, known: Sequence[str] = ()
) -> tuple[pd.Series, list[str]]:
    """Each turn's label as text, and the names of the model's outputs."""
    if columns.columns.empty:
        return pd.Series("", columns.index, object), list(label_names or ())
    if task == "regression":
        return read_ratings(columns, label_names)
    return read_label_sets(columns, label_names, known)


def suggest_columns(table: pd.DataFrame, task: str) -> str:
    """What to give as `--column label=` for a table in which no label was found."""
    top = table.iloc[:1000]
    if task == "multilabel":
        names = [
            name for name, cells in top.items() if is_flag(cells).all() and cells.nunique() > 1
        ]
        return ",".join(map(str, names)) if len(names) > 1 else "NAME"
    return "NAME"
