"""Timestamps as people and programs write them."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .cells import map_distinct, parse_seconds, to_text

_HALF_DAY = r"\s*([ap])\.?\s?m\b\.?"
_CLOCK = re.compile(rf"(\d+)(:\d+)(:\d+)?([.,]\d+)?(?:{_HALF_DAY})?", re.I)
_DATE_OR_CLOCK = re.compile(r"\d:\d\d|\b\d{4}[-/.]\d\d?[-/.]\d|\b\d\d?[-/.]\d\d?[-/.]\d{4}\b")
_DATE = re.compile(r"\d[-/.] ?\w+[-/.] ?\d|[^\W\d]{3}.*\d(\d{3}|:\d)|\d{8}T")
_DAY_AND_MONTH = r"^\D*(\d\d?)[-/.] ?(\d\d?)[-/.] ?\d{2}"
_ZONE = r"(?<=[\dMm]) (?![AP]M)[A-Z]{3,4}$"  # pandas knows no abbreviations
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("us")


def first_value(cells: pd.Series) -> str:
    return next((text for text in map(to_text, cells) if re.search(r"\d", text)), "")


def holds_moments(cells: pd.Series) -> bool:
    return bool(_DATE_OR_CLOCK.search(first_value(cells.iloc[:100])))


def holds_clocks(cells: pd.Series) -> bool:
    """Times without a date."""
    return bool(_CLOCK.fullmatch(first_value(cells)))


def readings(cells: pd.Series) -> list[np.ndarray]:
    """The cells as numbers that rise with time, NaN where they are no time.

    There are two readings if nothing tells whether the day or the month comes first.
    """
    if pd.api.types.is_datetime64_any_dtype(cells):
        return [_since_epoch(pd.to_datetime(cells, utc=True))]
    first = first_value(cells)
    if not first or not _DATE.search(first):
        numbers = np.array(pd.to_numeric(cells.astype(object), errors="coerce"), float)
        rest = np.isnan(numbers)
        numbers[rest] = map_distinct(cells[rest].astype(str), _seconds, float)
        return [numbers]
    codes, values = pd.factorize(cells.astype(str), use_na_sentinel=False)
    dates = pd.Series(values)
    if re.match(r"\d{4}-", first):
        return [_dates(dates, "ISO8601", False)[codes]]
    leading = dates.str.extract(_DAY_AND_MONTH).astype(float).max().to_numpy()
    orders = [False] if np.isnan(leading[0]) else [bool(i) for i in (0, 1) if leading[i] <= 12]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return [_dates(dates, guess_datetime_format(first, o), o)[codes] for o in orders or [False]]


def _seconds(cell: object) -> float:
    text = to_text(cell)
    if (clock := _CLOCK.fullmatch(text)) and clock[5]:
        hour = int(clock[1]) % 12 + 12 * (clock[5] in "pP")
        text = f"{hour}{clock[2]}{clock[3] or ':00'}{clock[4] or ''}"
    return seconds if (seconds := parse_seconds(text)) >= 0 else np.nan


def _dates(cells: pd.Series, likely_format: str | None, day_first: bool) -> np.ndarray:
    """Those that are not in the likely format are read one by one, which is far slower."""
    how = {"utc": True, "errors": "coerce"}
    seconds = _since_epoch(pd.to_datetime(cells, format=likely_format or "ISO8601", **how))
    rest = np.isnan(seconds) & cells.notna().to_numpy()
    plain = cells[rest].str.replace(f"(?i){_HALF_DAY}", r" \1m", regex=True)
    plain = plain.map(lambda text: re.sub(_ZONE, "", text) if re.search(r"\d", text) else "")
    seconds[rest] = _since_epoch(pd.to_datetime(plain, format="mixed", dayfirst=day_first, **how))
    return seconds


def _since_epoch(dates: pd.Series) -> np.ndarray:
    return np.array((dates.dt.as_unit("us") - _EPOCH).dt.total_seconds(), float)


def in_milliseconds(start: pd.Series, end: pd.Series, text: pd.Series) -> bool:
    """Whether whole-number times are too long for these words to be seconds, as Whisper's are."""
    first, last = (
        pd.to_numeric(c.iloc[:1000], errors="coerce").astype(float) for c in (start, end)
    )
    length = (last - first).to_numpy()
    known = ~np.isnan(length)
    if not known.any() or (first.to_numpy()[known] % 1).any() or (length[known] % 1).any():
        return False
    characters = np.maximum([len(each) for each in text.iloc[:1000]], 1)
    return bool(np.median(length[known]) >= 200 and np.median((length / characters)[known]) >= 10)
