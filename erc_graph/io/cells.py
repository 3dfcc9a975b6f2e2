"""Columns of cells as text, names and times."""

import datetime
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..portable.lines import as_integer, tidy
from ..portable.lines import fold as fold
from .source import refuse

_CLOCK = re.compile(r"(?:(\d+):)??(?:(\d+):)?(\d*[.,]?\d+(?:[eE][+-]?\d+)?) ?s?")
_PLACEHOLDER = re.compile(
    r"[-–—_?.]*|x{3,}|n[./]?a|na[nt]|null|none|nil|-*undefined-*|<na>|\\n|\((blank|empty)\)"
    r"|#(n/a|(ref|value|num|null|div/0|spill|calc)!|name\?)"
)
# All mojibake has a control code, Â, Ã, or two such characters in a row. ftfy is far slower to ask.
_ODD = re.compile(
    r"[\x80-\u04ff\u2010-\u25ff\ud800-\udfff]"
    r"(?:(?<=[\x80-\x9fÂÃ\ud800-\udfff])|[\x80-\u040f\u0450-\u04ff\u2010-\u25ff\ufffd])"
)


def map_distinct(
    cells: pd.Series, function: Callable[[Any], Any], dtype: Any = object
) -> pd.Series:
    """Call `function` once a distinct value; ids and labels repeat over many rows."""
    codes, values = pd.factorize(cells.to_numpy(object), use_na_sentinel=False)
    results = np.array([function(value) for value in values], dtype=dtype)
    return pd.Series(results[codes], index=cells.index, dtype=dtype)


def to_text(cell: Any) -> str:
    """A cell as it would be typed: nothing for a null, and 3 for the 3.0 of a float column."""
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) is True else str(cell)


def to_id(cell: Any) -> str:
    """As `to_text`, and 3 for the `3.0` that a float column leaves in a CSV file."""
    return as_integer(to_text(cell))


def joined_key(parts: pd.DataFrame) -> pd.Series:
    """One id from several columns, as in `1-2-5`. It is empty only where they all are."""
    first, *rest = (
        map_distinct(cells, lambda cell: to_id(cell).replace("-", "--"))
        for _, cells in parts.items()
    )
    key = first.str.cat([each.to_numpy() for each in rest], sep="-")
    return key.mask(key == "-" * len(rest), "")


def unify(names: pd.Series) -> pd.Series:
    """Give names that differ only in case or spaces their commonest spelling."""
    spellings: dict[str, str] = {}
    for name in names.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        spellings.setdefault(fold(name), " ".join(name.split()))
    return map_distinct(names, lambda name: spellings[fold(name)])


def natural_key(name: str) -> list[str | int]:
    """Sorts 1, 2, 10 in that order."""
    parts = re.split(r"(\d+)", fold(name))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def is_placeholder(cell: Any) -> bool:
    """Whether a cell says only that there is no value."""
    return bool(_PLACEHOLDER.fullmatch(fold(to_text(cell))))


def mended(cells: pd.Series) -> pd.Series:
    """Undo mojibake such as `itâ€™s`, and replace half an emoji, which no encoder or file takes."""
    if cells.dtype.kind != "O":
        return cells
    values = cells.to_numpy(object)
    odd = [i for i, c in enumerate(values) if type(c) is str and not c.isascii() and _ODD.search(c)]
    if not odd:
        return cells
    from ftfy import fix_encoding, fixes

    values, mend = values.copy(), cache(lambda text: fixes.fix_surrogates(fix_encoding(text)))
    values[odd] = [mend(text) for text in values[odd]]
    return pd.Series(values, index=cells.index, name=cells.name, dtype=object)


def parse_seconds(cell: Any) -> float:
    """Read `12.5`, `12,5`, `01:02.5` or `0:01:02,500`; an empty cell is NaN, and any other -1."""
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    text = to_text(cell)
    if not (clock := _CLOCK.fullmatch(text[:100])):
        return -1 if text else np.nan
    hours, minutes, seconds = clock.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))


def to_seconds(cells: pd.Series) -> pd.Series:
    seconds = map_distinct(cells, parse_seconds, float)
    refuse(cells, seconds < 0, "{} is not a time; write seconds (62.5) or a clock (00:01:02.5)")
    return seconds
