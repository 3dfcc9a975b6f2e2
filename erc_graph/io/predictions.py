"""Predictions beside the rows they were made for."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..files import atomic_path
from .corpus import Corpus

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r" *[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)? *")
_FORMATS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
_SHEET_ROWS, _SHEET_CHARACTERS = 1_048_575, 32_767
# What XML cannot hold or would change, and text that Excel would take for an escape.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def prediction_table(
    corpus: Corpus, labels: Sequence[str], probabilities: np.ndarray, label_names: Sequence[str]
) -> pd.DataFrame:
    """The input's columns, then `prediction`, then `p_<class>` for each class.

    `labels` and `probabilities` are in input order. An input column with one of the new names, as
    in an earlier file of predictions, is kept as `input_<name>`.
    """
    if len(labels) != len(corpus) or np.shape(probabilities) != (len(corpus), len(label_names)):
        raise InputError(
            f"{len(labels)} labels and probabilities of shape {list(np.shape(probabilities))} do "
            f"not fit {len(corpus)} utterances and {len(label_names)} classes"
        )
    added = pd.DataFrame(np.asarray(probabilities), columns=[f"p_{name}" for name in label_names])
    added.insert(0, "prediction", list(labels))
    ours = {name.casefold() for name in added}
    taken = ours | {str(name).casefold() for name in corpus.table}

    def rename(name: Any) -> Any:
        if str(name).casefold() in ours:
            while name.casefold() in taken:
                name = f"input_{name}"
        return name

    return pd.concat([corpus.table.rename(columns=rename), added], axis=1)


def check_output(corpus: Corpus, path: Path | str) -> Path:
    """Refuse an output path that `write_predictions` would refuse, before any work is done."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in _FORMATS or path.is_dir():
        raise InputError(f"{path}: name a file that ends in one of {', '.join(_FORMATS)}")
    if path.exists() and any(file.exists() and path.samefile(file) for file in corpus.sources):
        raise InputError(f"{path}: this is an input file; write the predictions to another")
    if path.suffix.lower() == ".xlsx" and len(corpus) > _SHEET_ROWS:
        raise InputError(f"{path}: a sheet cannot hold {len(corpus)} rows; write a .csv file")
    return path


def write_predictions(
    corpus: Corpus,
    labels: Sequence[str],
    probabilities: np.ndarray,
    label_names: Sequence[str],
    path: Path | str,
) -> None:
    """Write `prediction_table` in the format of the path's suffix, so that no cell is a formula."""
    path = check_output(corpus, path)
    table = prediction_table(corpus, labels, probabilities, label_names)
    suffix = path.suffix.lower()
    with atomic_path(path) as scratch:
        if suffix == ".xlsx":
            _write_sheet(table, scratch)
        elif suffix in (".json", ".jsonl"):
            lines = suffix == ".jsonl"
            text = table.to_json(
                orient="records", lines=lines, force_ascii=False, date_format="iso"
            )
            scratch.write_bytes(text.encode())
        else:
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


def _write_sheet(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    rows = [list(map(_for_sheet, row)) for row in [table.columns, *table.itertuples(index=False)]]
    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"
        return text

    for row in rows:
        sheet.append([cell(value) for value in row])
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
