"""Which reader a file or folder needs."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..constants import SPLITS
from ..errors import InputError
from .labels import name_without_split, split_of_file
from .media import KINDS
from .parts import concatenate
from .reader import Request
from .readers import READERS
from .records import read_records, with_nested_columns
from .source import Source, listing
from .text import read_json

logger = logging.getLogger(__name__)


def read_file(path: Path, request: Request) -> Source:
    if (suffix := path.suffix.lower()) == ".json":
        return read_document(read_json(path), path, request)
    found = _first(r.read_file(path, request) for r in READERS if suffix in r.suffixes)
    if suffix in KINDS:
        raise InputError(
            f"{path}: this is a recording; make a table of it with erc-graph transcribe"
        )
    if found is None:
        raise InputError(f"{path}: cannot read this kind of file; use {listing(_suffixes(), 30)}")
    return _as_source(found, path, request)


def read_document(data: Any, path: Path, request: Request) -> Source:
    """The content of a JSON file, or the like of it in Python."""
    found = _first(reader.read_document(data, path) for reader in READERS)
    return _as_source(found or read_records(data, path, request.columns), path, request)


def _as_source(found: Source | pd.DataFrame, path: Path, request: Request) -> Source:
    if isinstance(found, pd.DataFrame):
        table = with_nested_columns(found, request.columns)
        return _first(r.read_table(table, path, request) for r in READERS) or Source(table)
    found.table = with_nested_columns(found.table, request.columns)
    return found


def read_folder(folder: Path, request: Request) -> Source:
    """A corpus's release, a file for each split, or a single file."""
    if found := _first(reader.read_folder(folder) for reader in READERS):
        return found if isinstance(found, Source) else read_file(found, request)

    patterns = ["[!.~]*", *(pattern for reader in READERS for pattern in reader.patterns)]
    wanted = set(_suffixes()).difference(*(reader.side_suffixes for reader in READERS))
    files = sorted(f for each in patterns for f in folder.glob(each) if f.suffix.lower() in wanted)
    chosen = _split_files(files)
    if len(chosen) > 1:
        if others := [file.name for file in files if file not in chosen.values()]:
            logger.info("%s: not read: %s", folder, listing(others))
        parts = {s: read_file(file, replace(request, alone=False)) for s, file in chosen.items()}
        for split, part in parts.items():
            if part.table.empty:
                raise InputError(f"{chosen[split]}: no utterances; remove this file")
            part.implied["split"] = pd.Series(split, index=part.table.index)
        return concatenate(parts, request.columns)
    if len(files) != 1:
        raise InputError(
            f"{folder}: holds {listing(file.name for file in files) or 'no table or corpus'}; "
            "give one file, or a folder with files named train, val and test"
        )
    return read_file(files[0], request)


def _suffixes() -> list[str]:
    return sorted({".json"}.union(*(reader.suffixes for reader in READERS)))


def _first[T](results: Iterable[T | None]) -> T | None:
    return next((result for result in results if result is not None), None)


def _split_files(files: list[Path]) -> dict[str, Path]:
    """Where two files name one split, take the one named as the other splits' files are."""
    files = [file for file in files if split_of_file(file)]
    family = Counter(map(name_without_split, files))
    chosen = {}
    for split in SPLITS:
        sizes = {f: family[name_without_split(f)] for f in files if split_of_file(f) == split}
        best = [file for file, size in sizes.items() if size == max(sizes.values())]
        if len(best) > 1:
            raise InputError(f"{listing(best)} could each be the {split} split; keep one there")
        if best:
            chosen[split] = best[0]
    return chosen
