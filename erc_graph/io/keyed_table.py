"""Tables of features: a key and then numbers in each row, with or without a header."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import is_placeholder, to_text
from .columns import column_key, is_usual, match_columns
from .source import listing, located, refuse
from .tables import is_filled, split_rows, to_frame
from .text import read_text
from .workbook import read_sheets

logger = logging.getLogger(__name__)

KEY_NAMES = ("id", "key", "file", "filename", "name")


class Keyed(NamedTuple):
    """Vectors under keys.

    Attributes:
        keys: The located key columns; none if the rows are in the turns' order.
        matrix: A row for each key.
        names: Those of its columns, if there is a header.
    """

    keys: pd.DataFrame
    matrix: np.ndarray
    names: list[str]


def read_keyed_table(path: Path) -> Keyed:
    return _split_keys(*_read_cells(path), path)


def from_frame(frame: pd.DataFrame, where: str) -> Keyed:
    """As its CSV file would be read. An unnamed index of numbers is no key."""
    is_key = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    names = [to_text(name) for name in (*frame.index.names * is_key, *frame.columns)]
    table = located(frame.reset_index(drop=not is_key, allow_duplicates=True), where)
    is_first_key = is_key or (bool(names) and bool(_to_numbers(table.iloc[:, 0])[1].any()))
    keys, matrix, names = _split_keys(table, names, where, is_first_key)
    return Keyed(keys, matrix, [] if all(map(str.isdecimal, names)) else names)


def _split_keys(
    table: pd.DataFrame, names: list[str], path: Path | str, is_first_key: bool = True
) -> Keyed:
    names = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in names]
    usual = match_columns(filter(is_usual, names), {}, str(path))
    roles = {role: names.index(name) for role, name in usual.items()}
    keys: dict[int, str]
    if "turn" in roles:
        keys = {roles[role]: role for role in ("split", "dialogue", "turn") if role in roles}
    else:
        named = [i for i, name in enumerate(names) if column_key(name) in KEY_NAMES]
        clips = [roles[role] for role in ("audio", "video") if role in roles]
        keys = {i: names[i] for i in [*named, *clips, *[0] * is_first_key][:1]}
    # A label, a row number or a time beside the features must not become one of them.
    others = {
        i
        for i, name in enumerate(names)
        if any(names) and (not name or is_usual(name) or column_key(name) in KEY_NAMES)
    }
    if skipped := [names[i] or f"column {i + 1}" for i in sorted(others - keys.keys())]:
        logger.info("%s: not used as features: %s", path, listing(skipped))
    features = [i for i in range(len(names)) if i not in keys and i not in others]
    if not features or table.empty:
        raise InputError(f"{path}: no vectors; give a key and then numbers in each row")

    matrix = np.empty((len(table), len(features)), dtype=np.float32)
    for column, position in enumerate(features):
        cells = table.iloc[:, position]
        values, unread = _to_numbers(cells)
        where = f"in column {names[position] or position + 1!r}"
        refuse(cells, unread, f"{{}} {where} is not a plain number; correct it or drop the column")
        refuse(
            cells, values.abs() > np.finfo("f").max, f"{{}} {where} is too large; empty the cell"
        )
        matrix[:, column] = values
    located_keys = table.iloc[:, list(keys)].set_axis(list(keys.values()), axis=1)
    return Keyed(located_keys, matrix, [names[i] for i in features if names[i]])


def _read_cells(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """The rows below any title and header, and the column names, which may all be empty."""
    rows = {n: row for n, row in enumerate(_read_rows(path), 1) if is_filled(row)}
    if not rows:
        raise InputError(f"{path}: the file is empty")
    top = next((n for n, row in rows.items() if not _is_title(row)), min(rows))
    rows = {n: row for n, row in rows.items() if n >= top}
    table = located(to_frame([*rows.values()], len(rows[top]), path), path, list(rows))
    widths = pd.Series([len(row) for row in rows.values()], index=table.index)
    refuse(widths, widths != widths.iat[0], f"{{}} cells, but {widths.iat[0]} in the first row")
    table = table.loc[:, (table != "").any()]

    first = table.iloc[0].map(to_text)
    numbered = first.iloc[1:].tolist() == [str(i) for i in range(len(first) - 1)]
    if _to_numbers(first.iloc[1:])[1].any() or (numbered and not re.search(r"\d", first.iat[0])):
        return table.iloc[1:], first.tolist()
    return table, [""] * len(first)


def _is_title(row: Sequence) -> bool:
    """One filled cell, unless it is the name beside pandas' nameless index."""
    filled = [bool(to_text(cell)) for cell in row]
    return sum(filled) == 1 and filled != [False, True]


def _read_rows(path: Path) -> list:
    if path.suffix.lower() == ".xlsx":
        rows = next(iter(read_sheets(path).values()), [])
        return to_frame(rows, max(map(len, rows), default=0), path).to_numpy().tolist()
    text = read_text(path)
    last = text.rstrip("\r\n\t ;,").rpartition("\n")[2]
    # A comma may be a decimal mark, so it comes after the separators that cannot be one.
    if separator := next((s for s in "\t;|" if s in last), None):
        return split_rows(text, separator, path)
    if "," in last and not re.fullmatch(r"[^\s,]+( +[^\s,]+(,\d+)?)+", last):
        return split_rows(text, ",", path)
    return [line.split() for line in text.splitlines()]


def _to_numbers(cells: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """The values, and which cells are neither a number nor a usual way to write an unknown one."""
    try:
        return cells.astype(float), np.zeros(len(cells), bool)
    except TypeError, ValueError:
        text = cells.map(
            lambda cell: to_text(cell).lower().replace(",", ".").replace("\u2212", "-")
        )
        values = pd.to_numeric(text, errors="coerce")
        unread = values.isna().to_numpy(copy=True)
        unread[unread] = [not is_placeholder(cell) for cell in text[unread]]
        return values, unread
