"""Numbers as a turn's label, from one column or from one for each dimension."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..constants import PARTS
from ..errors import InputError
from .cells import fold, map_distinct, to_text
from .columns import column_key
from .labels import NUMBER, is_no_label
from .source import listing, refuse

logger = logging.getLogger(__name__)

DIMENSIONS = ("valence", "arousal", "activation", "dominance")

_MISSING_MARKS = (-99, -100, -999, -9999)
_LARGEST = 1e12


def read_ratings(
    columns: pd.DataFrame, label_names: Sequence[str] | None
) -> tuple[pd.Series, list[str]]:
    """Each turn's ratings as text, such as `0.5, nan`, and the names of their dimensions."""
    if columns.shape[1] == 1:
        columns = _spread(columns.iloc[:, 0])
    names = list(label_names or map(str, columns))
    if len({*map(column_key, names)}) != len(names) or len(names) != columns.shape[1]:
        raise InputError(
            f"{columns.index[0][0]}: the ratings {listing(columns)} do not fit the dimensions "
            f"{listing(names)}; name a column for each, as in --column label=A,B"
        )
    by_key = {column_key(name): cells for name, cells in columns.items()}
    if by_key.keys() == {*map(column_key, names)}:
        by_key = {key: by_key[key] for key in map(column_key, names)}
    values = np.stack([_numbers(cells) for cells in by_key.values()], 1)
    texts = [PARTS.join(f"{value:.9g}" for value in row) for row in values.tolist()]
    return pd.Series(texts, columns.index, object).mask(np.isnan(values).all(1), ""), names


def holds_numbers(cells: pd.Series) -> bool:
    parts = [_number(part) for cell in cells.iloc[:1000] for part in _parts(cell).values()]
    return bool(np.isfinite(parts).any() and not np.isinf(parts).any())


def _parts(cell: Any) -> Mapping[Any, Any]:
    """A cell's numbers by name or by place. A lone comma between digits is a decimal one."""
    if isinstance(cell, Mapping):
        return cell
    if isinstance(cell, list | tuple | np.ndarray):
        return dict(enumerate(np.ravel(np.array(cell, object)), 1))
    if _number(text := to_text(cell)) != np.inf or not re.search(r"\d", text):
        return {1: text}
    between = r"\s*;\s*" if ";" in text else r"\s*[,|\s]\s*"
    return dict(enumerate(re.split(between, text.strip("[]() ")), 1))


def _spread(cells: pd.Series) -> pd.DataFrame:
    """A column for each of the numbers in a cell."""
    parts = [_parts(cell) for cell in cells]
    parts = [row if any(not np.isnan(_number(v)) for v in row.values()) else {} for row in parts]
    count = len(first := next(filter(None, parts), {1: ""}))
    if 1 not in first:
        refuse(
            cells, np.array([1 in row for row in parts]), "the label {} does not name its ratings"
        )
        return pd.DataFrame(parts, cells.index)
    odd = np.array([bool(row) and row.keys() != first.keys() for row in parts])
    refuse(cells, odd, f"the label {{}} is not {count} number{'s' * (count > 1)}, as others are")
    names = [f"{cells.name}_{key}" for key in first] if count > 1 else [cells.name]
    return pd.DataFrame(parts, cells.index, list(first)).set_axis(names, axis=1)


def _number(cell: Any) -> float:
    """NaN if there is none, and infinity for what is no number."""
    text = fold(to_text(cell)).replace("−", "-")
    if NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return np.nan if is_no_label(text, ()) else np.inf


def _numbers(cells: pd.Series) -> np.ndarray:
    values = map_distinct(cells.map(to_text), _number, float).to_numpy(float, copy=True)
    refuse(
        cells,
        np.abs(values) > _LARGEST,
        f"{cells.name} is {{}}, and regression needs a number; write one or leave the cell empty",
    )
    marked = np.isin(values, _MISSING_MARKS)
    if marked.any() and not (values[~marked] < -50).any():  # or else the scale reaches that far
        logger.info(
            "%d turns have no %s, being marked %g", marked.sum(), cells.name, values[marked][0]
        )
        values[marked] = np.nan
    return values
