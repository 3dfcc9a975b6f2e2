"""How large an input may be. A small file can claim any size, so each is checked before use."""

from pathlib import Path
from zipfile import ZipFile

from ..errors import InputError

MAX_NESTING = 50
MAX_SHEET_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 2**30
MAX_ARRAY_VALUES = 2**31


def check_nesting(depth: int, where: Path | str) -> None:
    if depth > MAX_NESTING:
        raise InputError(
            f"{where}: nested more than {MAX_NESTING} deep; give a list of turns or of dialogues"
        )


def check_padding(rows: int, columns: int, cells: int, where: Path | str) -> None:
    """A table may be of any size that its `cells` really fill."""
    if rows * columns > max(MAX_SHEET_CELLS, 10 * cells):
        raise InputError(
            f"{where}: {rows:,} rows by {columns:,} columns, nearly all empty, and the limit is "
            f"{MAX_SHEET_CELLS:,} cells; remove the columns that you do not need"
        )


def check_archive(archive: ZipFile, where: Path) -> None:
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{where}: unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED_BYTES:,}; "
            "save a workbook as CSV, or unpack an archive and give its folder"
        )


def check_array(values: int, where: Path | str) -> None:
    if values > MAX_ARRAY_VALUES:
        raise InputError(
            f"{where}: {values:,} values, and the limit in memory is {MAX_ARRAY_VALUES:,}; "
            "give larger features as an .npy file, which stays on disk"
        )
