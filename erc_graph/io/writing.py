"""Tables into files, so that every cell opens in Excel as the text that it is."""

import csv
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..files import atomic_path, spare_runs

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r" *[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)? *")
_FORMATS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
_SHEET_ROWS, _SHEET_CHARACTERS = 1_048_575, 32_767
# What XML cannot hold or would change, and text that Excel would take for an escape.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def check_path(path: str | os.PathLike[str], inputs: Iterable[Path] = (), rows: int = 0) -> Path:
    """Refuse a path that a table must not be written to, before any work is done."""
    path = spare_runs(Path(path))
    if path.suffix.lower() not in _FORMATS or path.is_dir():
        raise InputError(f"{path}: name a file that ends in one of {', '.join(_FORMATS)}")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"{path}: this is an input file; write to another")
    if path.suffix.lower() == ".xlsx" and rows > _SHEET_ROWS:
        raise InputError(f"{path}: a sheet cannot hold {rows} rows; write a .csv file")
    return path


def write_table(
    table: pd.DataFrame, path: Path, title: str, lay_out: Callable[[Any], None] | None = None
) -> None:
    """In the format of the path's suffix. `lay_out` prepares a sheet whose text then wraps."""
    suffix = path.suffix.lower()
    with atomic_path(path) as scratch:
        if suffix == ".xlsx":
            _write_sheet(table, scratch, title, lay_out)
        elif suffix in (".json", ".jsonl"):
            lines = suffix == ".jsonl"
            text = table.to_json(
                orient="records", lines=lines, force_ascii=False, date_format="iso"
            )
            scratch.write_bytes(text.encode())
        else:
            table = table.copy(deep=False)
            words = table.select_dtypes(exclude=["number", "bool", "datetime"])
            table[words.columns] = words.astype(object).map(_defuse)
            text = table.rename(columns=_defuse).to_csv(
                sep="\t" if suffix == ".tsv" else ",",
                index=False,
                lineterminator=csv.excel.lineterminator,  # so that a lone CR in a cell is quoted
            )
            # Without the mark, Excel takes the file for one in its own code page.
            scratch.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _defuse(cell: Any) -> Any:
    """Put the apostrophe that marks text before anything a spreadsheet would evaluate."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def _write_sheet(
    table: pd.DataFrame, path: Path, title: str, lay_out: Callable[[Any], None] | None
) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    rows = [list(map(_for_sheet, row)) for row in [table.columns, *table.itertuples(index=False)]]
    book = Workbook(write_only=True)
    sheet, wrapped = book.create_sheet(title), Alignment(vertical="top", wrap_text=True)
    if lay_out:
        lay_out(sheet)

    def cell(column: int, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"
        if lay_out and not sheet.column_dimensions[get_column_letter(column)].hidden:
            text.alignment = wrapped
        return text

    for row in rows:
        sheet.append([cell(*each) for each in enumerate(row, 1)])
    book.save(path)


def _for_sheet(value: Any) -> Any:
    if pd.isna(value) is True:
        return None
    if isinstance(value, int | float) and abs(value) < 1e15:  # Excel rounds longer ids
        return value
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    if len(text.encode("utf-16-le")) > 2 * _SHEET_CHARACTERS:
        raise InputError(f"a sheet's cell cannot hold {text[:40]!r}...; write a .csv file")
    return text
