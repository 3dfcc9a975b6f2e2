"""CSV, TSV and xlsx files as people save them."""

import csv
import io
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import fold, map_distinct, to_id, to_text
from .columns import Columns, header_score, match_columns, role_of
from .labels import SPLIT_NAMES
from .limits import check_padding
from .parts import concatenate
from .reader import Reader, Request
from .source import Source, listing, located
from .text import read_text, split_lines
from .workbook import read_sheets

logger = logging.getLogger(__name__)

_HEADER_ROWS = 50
_LONGEST_CELL = 2**31 - 1
_SAID = {"text", "audio", "video"}


def has_header(text: str, columns: Columns) -> bool:
    """Whether this is a table of several columns."""
    separator, score, header = _find_separator(text, columns, ",;\t|")
    return separator in header and (score > 2 or (score >= 1 and ":" not in header))


def _find_separator(text: str, columns: Columns, separators: str) -> tuple[str, float, str]:
    """The one under which an early line holds the most known column names, and that line."""
    lines = split_lines(text[:100_000])[:_HEADER_ROWS]
    found = {s: _find_header((line.split(s) for line in lines), columns) for s in separators}
    separator = max(found, key=lambda s: found[s][0])
    score, top = found[separator]
    return separator, score, lines[top]


def read_delimited(path: Path, columns: Columns) -> pd.DataFrame:
    text, separators = read_text(path), "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    separator, score, header = _find_separator(text, columns, separators)
    if score and separator not in header:  # under one name, a comma is part of the text
        separator = "\t"
    rows = split_tabs(text, path) if separator == "\t" else split_rows(text, separator, path)
    return _below_header(rows, path, columns, is_text=True)


def split_tabs(text: str, path: Path) -> list:
    """Spreadsheets quote tab-separated text, but to most programs a quote is only a character."""
    literal = split_rows(text, "\t", path, quoted=False)
    if '"' not in text:
        return literal
    try:
        rows = split_rows(text, "\t", path)
    except InputError:
        return literal
    widths = set(map(len, literal)) - {0}
    swallowed = len(rows) < len(literal) and len(widths) == 1 and widths != {1}
    return literal if swallowed else rows


def split_rows(text: str, separator: str, path: Path, quoted: bool = True) -> list:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows: list[tuple[str, ...]] = []
    usual = csv.field_size_limit(_LONGEST_CELL)
    try:
        rows.extend(map(tuple, reader))
    except csv.Error as error:
        raise InputError(
            f"{path}, row {len(rows) + 1}: {error}; close each quoted cell and double the quotes "
            "inside it"
        ) from None
    finally:
        csv.field_size_limit(usual)
    return rows


def read_workbook(path: Path, columns: Columns) -> Source | pd.DataFrame:
    """Every sheet that holds turns, or else the one that has the best header."""
    if not (sheets := read_sheets(path)):
        raise InputError(f"{path}: every sheet is hidden; show the one with the turns")
    found = {name: _find_header(rows, columns) for name, rows in sheets.items()}
    best = max(found, key=lambda name: found[name][0])
    chosen = [
        name
        for name, (score, top) in found.items()
        if score >= min(max(found[best][0], 0.5), 2)
        and _SAID & {role_of(cell, columns) for cell in sheets[name][top]}
    ]
    tables = {name: _below_header(sheets[name], path, columns) for name in chosen or [best]}
    tables = {name: table for name, table in tables.items() if len(table)} or tables
    if len(sheets) > 1:
        logger.info("%s: read the sheets %s of %s", path, listing(tables), listing(sheets))
    return _joined_sheets(tables, path, columns) if len(tables) > 1 else tables.popitem()[1]


def _joined_sheets(tables: dict[str, pd.DataFrame], path: Path, columns: Columns) -> Source:
    """A sheet is a split if all are named so, and a dialogue if it has no ids for them."""
    are_splits = all(fold(name) in SPLIT_NAMES for name in tables)
    parts, ids = {}, Counter[str]()
    for name, table in tables.items():
        rows = [f"{row} of sheet {name!r}" for row in table.index.get_level_values(1)]
        part = parts[name] = Source(located(table, path, rows))
        matched = match_columns(table.columns, columns, f"{path}, sheet {name!r}")
        if "dialogue" in matched and not are_splits and "split" not in matched:
            ids.update(set(map_distinct(table[matched["dialogue"]], to_id)) - {""})
        if are_splits or "dialogue" not in matched:
            part.implied["split" if are_splits else "dialogue"] = pd.Series(name, part.table.index)
    if shared := [dialogue for dialogue, count in ids.items() if count > 1]:
        raise InputError(
            f"{path}: sheets {listing(tables)} all hold turns, and the dialogue ids "
            f"{listing(shared, 3)} are in several; hide the sheets that are copies, or put the "
            "rows in one sheet with an id for each dialogue"
        )
    return concatenate(parts, columns)


def to_frame(rows: Sequence[Sequence], width: int, path: Path) -> pd.DataFrame:
    """Rows cut or padded with empty cells to one width."""
    check_padding(len(rows), width, sum(map(len, rows)), path)
    fitted = (row if len(row) == width else [*row, *[""] * width][:width] for row in rows)
    cells = np.fromiter(chain.from_iterable(fitted), object, len(rows) * width)
    return pd.DataFrame(cells.reshape(len(rows), width), dtype=object)


def is_filled(row: Sequence) -> bool:
    return any(type(cell) is not str or cell.strip() for cell in row)


def _find_header(rows: Iterable[Sequence], columns: Columns) -> tuple[float, int]:
    """The best score among the first rows, and the first row that has it."""
    scores = [header_score(row, columns) for row in islice(rows, _HEADER_ROWS)] or [0]
    return max(scores), int(np.argmax(scores))


def _below_header(rows: list, path: Path, columns: Columns, is_text: bool = False) -> pd.DataFrame:
    score, top = _find_header(rows, columns)
    if not score:
        first = next((row for row in rows if any(row)), None)
        raise InputError(
            f"{path}: no header with dialogue, speaker and text, only {listing(first)}; add one "
            "(`text` will do), or map the names there in `columns`, as in --column text=NAME"
            if first
            else f"{path}: the file is empty"
        )
    header = [to_text(cell) for cell in rows[top]]
    if titles := [cell for row in rows[:top] for cell in row if cell]:
        logger.info(
            "%s: the header is row %d; skipped above it: %s", path, top + 1, listing(titles)
        )

    numbers = []
    for number, row in enumerate(islice(rows, top + 1, None), top + 2):
        if len(row) > len(header) and is_filled(row[len(header) :]):
            raise InputError(
                f"{path}, row {number}: {len(row)} cells under {len(header)} column names; "
                "put quotes around text that holds the separator"
            )
        if row == rows[top] and len(row) > 1:
            logger.info("%s, row %d: skipped a repeat of the header", path, number)
        elif row and (str(row[0]).strip() or is_filled(row)):
            numbers.append(number)
    body = [rows[n - 1] for n in numbers]
    if is_text:
        _refuse_broken_lines(body, numbers, [role_of(name, columns) for name in header], path)

    table = to_frame(body, len(header), path)
    kept = [i for i, name in enumerate(header) if name or (table[i] != "").any()]
    names = [header[i] or f"Unnamed: {i}" for i in kept]
    return located(table[kept].set_axis(names, axis=1), path, numbers)


def _refuse_broken_lines(rows: list, numbers: list[int], roles: list[str], path: Path) -> None:
    """A row may leave out empty cells at its end, unless it looks like half of a row."""
    if not (short := [i for i, row in enumerate(rows) if len(row) < len(roles)]):
        return
    first_cells = Counter(row[0] for row in rows)
    for i in short:
        width, rest = len(rows[i]), rows[i + 1] if i + 1 < len(rows) else []
        completed = width + len(rest) - 1 == len(roles) and first_cells[rest[0]] == 1
        if "text" in roles and ("text" not in roles[:width] or completed):
            raise InputError(
                f"{path}, row {numbers[i]}: only {width} of {len(roles)} cells; put "
                "quotes around text that holds a line break, or give the row all its cells"
            )


class TableReader(Reader):
    suffixes, side_suffixes = (".csv", ".tsv", ".txt", ".xlsx"), (".txt",)

    def read_file(self, path: Path, request: Request) -> Source | pd.DataFrame:
        read = read_workbook if path.suffix.lower() == ".xlsx" else read_delimited
        return read(path, request.columns)
