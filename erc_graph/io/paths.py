"""Which reader a file or folder needs."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from ..constants import SPLITS
from ..errors import InputError
from .columns import Columns, match_columns
from .keyed_table import in_column_order
from .labels import name_without_split, split_of_file
from .reader import Request
from .readers import READERS
from .records import read_records
from .source import Source, listing
from .text import read_json

logger = logging.getLogger(__name__)

T = TypeVar("T")


def read_file(path: Path, request: Request) -> Source:
    found: Source | pd.DataFrame | None
    if (suffix := path.suffix.lower()) == ".json":
        data = read_json(path)
        found = _first(reader.read_document(data, path) for reader in READERS)
        if found is None:
            found = read_records(data, path, request.columns)
    else:
        found = _first(r.read_file(path, request) for r in READERS if suffix in r.suffixes)
    if found is None:
        raise InputError(f"{path}: cannot read this kind of file; use {listing(_suffixes(), 30)}")
    if isinstance(found, Source):
        return found
    return _first(reader.read_table(found, path, request) for reader in READERS) or Source(found)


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
        return _concatenate(parts, request.columns)
    if len(files) != 1:
        raise InputError(
            f"{folder}: holds {listing(file.name for file in files) or 'no table or corpus'}; "
            "give one file, or a folder with files named train, val and test"
        )
    return read_file(files[0], request)


def _suffixes() -> list[str]:
    return sorted({".json"}.union(*(reader.suffixes for reader in READERS)))


def _first(results: Iterable[T | None]) -> T | None:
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


def _concatenate(parts: dict[str, Source], columns: Columns) -> Source:
    spelling: dict[str, str] = {}
    for split, part in parts.items():
        if part.table.empty:
            raise InputError(f"the file of the {split} split has no utterances; remove it")
        where = part.table.index[0][0]
        matched = match_columns(part.table.columns, columns, where)
        names = {name: spelling.setdefault(role, name) for role, name in matched.items()}
        part.table = part.table.rename(columns=names)
        part.implied["split"] = pd.Series(split, index=part.table.index)
    sources = list(parts.values())
    files = [file for part in sources for file in part.files]
    whole = Source(
        pd.concat(p.table for p in sources), sources[0].name, sources[0].classes, files=files
    )
    for role in {role for part in sources for role in part.implied}:
        whole.implied[role] = pd.concat(
            part.implied.get(role, pd.Series("", index=part.table.index)) for part in sources
        )
    for modality in sorted({modality for part in sources for modality in part.vectors}):
        widths = {
            s: p.vectors[modality].shape[1] for s, p in parts.items() if modality in p.vectors
        }
        if len(set(widths.values())) > 1 or len(widths) < len(parts):
            found = listing(f"{split} {widths.get(split, 'none')}" for split in parts)
            raise InputError(
                f"{Path(where).parent}: the widths of the {modality} vectors differ ({found}); "
                "give every split the same features"
            )
        headers = [part.vector_names.get(modality, []) for part in sources]
        header = whole.vector_names[modality] = next(filter(None, headers), [])
        ordered = [
            in_column_order(part.vectors[modality], own, header, f"the {split} split's {modality}")
            for (split, part), own in zip(parts.items(), headers, strict=True)
        ]
        whole.vectors[modality] = np.concatenate([np.asarray(each) for each in ordered])
    return whole
