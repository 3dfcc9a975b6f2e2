"""CSV, TSV and xlsx files as people save them."""

import csv
import io
import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import to_text
from .columns import Columns, header_score
from .reader import Reader, Request
from .source import listing, located
from .text import read_text

logger = logging.getLogger(__name__)

_HEADER_ROWS = 50


def read_delimited(path: Path, columns: Columns) -> pd.DataFrame:
    """The separator is the one under which an early row holds the most known column names."""
    text = read_text(path)
    lines = text[:100_000].splitlines()[:_HEADER_ROWS]
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    separator = max(
        separators, key=lambda s: _find_header((line.split(s) for line in lines), columns)[0]
    )
    rows = _split_tabs(text, path) if separator == "\t" else split_rows(text, separator, path)
    return _below_header(rows, path, columns)


def _split_tabs(text: str, path: Path) -> list:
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
    try:
        rows.extend(map(tuple, reader))
    except csv.Error as error:
        raise InputError(
            f"{path}, row {len(rows) + 1}: {error}; close each quoted cell and double the quotes "
            "inside it"
        ) from None
    return rows


def read_workbook(path: Path, columns: Columns) -> pd.DataFrame:
    """Read the one sheet that has the best header."""
    sheets = read_sheets(path)
    scores = {name: _find_header(rows, columns)[0] for name, rows in sheets.items()}
    best = [name for name in sheets if scores[name] == max(scores.values())]
    if len(best) > 1 and scores[best[0]]:
        raise InputError(f"{path}: sheets {listing(best)} all hold turns; save each as a file")
    if len(sheets) > 1:
        logger.info("%s: read sheet %r of %s", path, best[0], listing(sheets))
    return _below_header(sheets[best[0]], path, columns)


def read_sheets(path: Path) -> dict[str, list]:
    """The rows of each visible sheet.

    A formula stands for its saved value. One without a value is most likely text that began with
    `=`, and is kept as that.
    """
    sheets = _load_sheets(path, saved_values=False)
    if not any(str(cell)[:1] == "=" for rows in sheets.values() for row in rows for cell in row):
        return sheets
    return {
        name: [
            [typed if saved in ("", "#NAME?") else saved for typed, saved in zip(*row, strict=True)]
            for row in zip(sheets[name], rows, strict=True)
        ]
        for name, rows in _load_sheets(path, saved_values=True).items()
    }


def _load_sheets(path: Path, saved_values: bool) -> dict[str, list]:
    from openpyxl import load_workbook

    sheets = {}
    try:
        with closing(load_workbook(path, read_only=True, data_only=saved_values)) as book:
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs state the size wrongly
                    sheets[sheet.title] = [
                        ["" if c is None else c for c in r] for r in sheet.values
                    ]
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: not an xlsx workbook ({error}); save it again") from None
    return sheets


def to_frame(rows: Iterable[Sequence], width: int) -> pd.DataFrame:
    """Rows cut or padded with empty cells to one width."""
    fitted = [row if len(row) == width else [*row, *[""] * width][:width] for row in rows]
    return pd.DataFrame(fitted, columns=range(width), dtype=object)


def _find_header(rows: Iterable[Sequence], columns: Columns) -> tuple[int, int]:
    """The best score among the first rows, and the first row that has it."""
    scores = [header_score(row, columns) for row in islice(rows, _HEADER_ROWS)] or [0]
    return max(scores), int(np.argmax(scores))


def _below_header(rows: list, path: Path, columns: Columns) -> pd.DataFrame:
    score, top = _find_header(rows, columns)
    if not score:
        first = next((row for row in rows if any(row)), None)
        raise InputError(
            f"{path}: no header with dialogue, speaker and text, only {listing(first)}; "
            "add one, or map those names in `columns` (--column)"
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
        if len(row) > len(header) and any(map(to_text, row[len(header) :])):
            raise InputError(
                f"{path}, row {number}: {len(row)} cells under {len(header)} column names; "
                "put quotes around text that holds the separator"
            )
        if row == rows[top] and len(row) > 1:
            logger.info("%s, row %d: skipped a repeat of the header", path, number)
        elif any(map(to_text, row)):
            numbers.append(number)

    table = to_frame((rows[n - 1] for n in numbers), len(header))
    kept = [i for i, name in enumerate(header) if name or (table[i] != "").any()]
    names = [header[i] or f"Unnamed: {i}" for i in kept]
    return located(table[kept].set_axis(names, axis=1), path, numbers)


class TableReader(Reader):
    suffixes, side_suffixes = (".csv", ".tsv", ".txt", ".xlsx"), (".txt",)

    def read_file(self, path: Path, request: Request) -> pd.DataFrame:
        read = read_workbook if path.suffix.lower() == ".xlsx" else read_delimited
        return read(path, request.columns)
