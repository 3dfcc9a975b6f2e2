"""The cells of an xlsx workbook, as Excel shows them."""

import logging
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from ..errors import InputError
from .limits import MAX_SHEET_CELLS, check_archive
from .source import listing

logger = logging.getLogger(__name__)

_CALL_OR_CELL = re.compile(r"[\w.]\(|\b[A-Z]{1,3}\$?\d")


def read_sheets(path: Path) -> dict[str, list[list]]:
    """The rows of each visible sheet, from A1. A merged cell's value stands in each of its rows."""
    from python_calamine import CalamineError, load_workbook

    try:
        with ZipFile(path) as archive:
            check_archive(archive, path)
            typed, room = {}, MAX_SHEET_CELLS
            for name, part in _visible_parts(archive):
                with archive.open(part) as xml:
                    typed[name], room = _survey(xml, room, f"{path}, sheet {name!r}")
        with load_workbook(path) as book:
            return {
                name: _rows(book.get_sheet_by_name(name, load_merged_cells=True), cells)
                for name, cells in typed.items()
            }
    except InputError:
        raise
    except (BadZipFile, zlib.error, CalamineError, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: not an xlsx workbook ({error}); save it again") from None


def _visible_parts(archive: ZipFile) -> Iterator[tuple[str, str]]:
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}"))
        for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    targets = {link.get("Id"): link.attrib for link in links}
    for sheet in book.iterfind(".//{*}sheet"):
        link = targets[next((v for key, v in sheet.attrib.items() if key.endswith("}id")), None)]
        if sheet.get("state", "visible") == "visible" and link["Type"].endswith("worksheet"):
            target = link["Target"]
            yield sheet.attrib["name"], target[1:] if target[:1] == "/" else f"xl/{target}"


def _survey(xml: IO[bytes], room: int, where: str) -> tuple[dict[tuple[int, int], str], int]:
    """The text that a sheet took for a formula or an error, and the cells left of `room`.

    Calamine shows no formulas, and allocates the rectangle around the values without a check.
    """
    from openpyxl.utils import column_index_from_string

    typed, failed = {}, []
    number = height = width = 0
    for _, row in ElementTree.iterparse(xml):
        if not row.tag.endswith("}row"):
            continue
        number, column = int(row.get("r", number + 1)), 0
        for cell in row:
            letters = (address := cell.get("r", "")).rstrip("0123456789")
            column = column_index_from_string(letters) if letters else column + 1
            if not len(cell):  # only a style
                continue
            height, width = max(height, int(address[len(letters) :] or number)), max(width, column)
            if cell.get("t") == "e" or cell[0].tag.endswith("}f"):
                if text := _typed_text(cell):
                    typed[number - 1, column - 1] = text
                elif cell.get("t") == "e":
                    failed.append(address)
        if height * width > room:
            raise InputError(
                f"{where}: values reach row {height:,} and column {width:,}, and a workbook's "
                f"limit is {MAX_SHEET_CELLS:,} cells; delete stray cells, or save the table as CSV"
            )
        row.clear()
    if failed:
        logger.warning("%s: formulas that give an error count as empty: %s", where, listing(failed))
    return typed, room - height * width


def _typed_text(cell: ElementTree.Element) -> str:
    """What was meant as text, such as `=) hi`, `-not good` or `#N/A`, or else `""`."""
    formula, value = cell.findtext("{*}f"), cell.findtext("{*}v") or ""
    if formula is None:
        return value
    if value == "#NAME?" and not _CALL_OR_CELL.search(formula):
        return formula if formula[:1] in "+-@" else f"={formula}"
    never_computed = not value and cell.get("t") not in ("str", "inlineStr")
    return f"={formula}" if never_computed else ""


def _rows(sheet: Any, typed: dict[tuple[int, int], str]) -> list[list]:
    rows = [
        [int(c) if type(c) is float and c.is_integer() else c for c in row]
        for row in sheet.to_python(skip_empty_area=False)
    ]

    def put(row: int, column: int, value: Any) -> None:
        rows.extend([] for _ in range(len(rows), row + 1))
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = value

    for place, text in typed.items():
        put(*place, text)
    # A row with nothing of its own is only the lower half of a tall one.
    own = [any(cell != "" for cell in row) for row in rows]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if own[row] and column < len(rows[top]):
                put(row, column, rows[top][column])
    return rows
