"""Vectors in files of their own, joined to the turns by position or by key."""

import logging
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from ..errors import InputError
from .cells import map_distinct, to_id
from .columns import column_key
from .corpus import Corpus, Vectors
from .keyed_table import KEY_NAMES, Keyed, from_frame, read_keyed_table
from .labels import SPLIT_NAMES
from .limits import check_array
from .media import KINDS
from .source import listing, located, refuse
from .vectors import MappedVectors, check_matrix, stack_cells, to_float32

logger = logging.getLogger(__name__)


def load_vectors(given: Any, modality: str, corpus: Corpus) -> tuple[Vectors, list[str]]:
    """An array or npy file in row order, or an npz file or table with keys; and any header."""
    where: Path | str = f"vectors[{modality!r}]"
    if isinstance(given, str | Path):
        where = Path(given).expanduser()
        if not where.is_file():
            raise InputError(f"{where}: no such file of {modality} vectors")
        given = _read_file(where)
    elif isinstance(given, pd.DataFrame):
        given = from_frame(given, str(where))
    names: list[str] = []
    if isinstance(given, Keyed):
        if len(given.keys.columns):
            return _join(given, corpus), given.names
        given, names = given.matrix, given.names
    if isinstance(given, np.memmap):
        given = MappedVectors(given)
    elif isinstance(given, list):
        given = stack_cells(located(pd.DataFrame({modality: given}), where)[modality])
    elif not isinstance(given, MappedVectors):
        check_matrix(given := np.asarray(given), where)
        given = to_float32(given, where)
    if given.shape[0] != len(corpus):
        raise InputError(
            f"{where}: {given.shape[0]} vectors for {len(corpus)} utterances; give one a row, in "
            "the table's order, with a row of NaN where it is missing"
        )
    return given, names


def _read_file(path: Path) -> Any:
    if path.suffix.lower() not in (".npy", ".npz"):
        return read_keyed_table(path)
    try:
        if path.suffix.lower() == ".npy":
            return MappedVectors(path)
        with np.load(path, allow_pickle=False) as archive:
            _check_sizes(archive.zip, path)
            arrays = dict(archive)
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{path}: too large for the memory; save an .npy file") from None
    except ValueError, EOFError, zlib.error, BadZipFile, TypeError, AttributeError:
        raise InputError(
            f"{path}: damaged, or holds pickled objects; save plain arrays with NumPy"
        ) from None
    matrices = [array for array in arrays.values() if array.ndim == 2]
    if not matrices:
        keys = located(pd.DataFrame({"": list(arrays), "npz": list(arrays.values())}), path)
        return Keyed(keys[[""]], stack_cells(keys["npz"]), [])
    if len(matrices) > 1 or len(arrays) > 2:
        raise InputError(
            f"{path}: holds {listing(arrays)}; keep one matrix, and perhaps one array of keys"
        )
    check_matrix(matrix := matrices[0], path)
    for name, array in arrays.items():
        if array is not matrix:
            if array.shape != matrix.shape[:1]:
                raise InputError(f"{path}: {array.size} keys in {name!r} for {len(matrix)} vectors")
            keys = located(pd.DataFrame({name: array.astype(str)}), path)
            return Keyed(keys, to_float32(matrix, path), [])
    return matrix


def _check_sizes(archive: ZipFile, path: Path) -> None:
    """NumPy allocates what an array's header claims, before it reads any of it."""
    check_array(sum(member.file_size for member in archive.infolist()) // 8, path)
    values = 0
    for member in archive.infolist():
        with archive.open(member) as file:
            is_first = npy.read_magic(file) == (1, 0)
            shape, _, dtype = (
                npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            )(file)
        if not dtype.hasobject and math.prod(shape) * dtype.itemsize > member.file_size:
            raise InputError(
                f"{path}: {member.filename} claims the shape {list(shape)} and holds "
                f"{member.file_size:,} bytes; the file is damaged, so save it again"
            )
        check_array(values := values + math.prod(shape), path)


def clip_key(cell: Any) -> str:
    """`clips/dia3_utt1.wav` and `dia3_utt1` are one key."""
    text = to_id(cell)
    stem, dot, suffix = text.rpartition(".")
    return re.split(r"[/\\]", stem)[-1] if dot + suffix.lower() in KINDS else text


def gather(keys: pd.Series, matrix: np.ndarray, wanted: pd.Series) -> np.ndarray:
    """The row of `matrix` for each wanted key, or NaN. Logs what found no partner."""
    refuse(keys, keys.duplicated(), "the key {} occurs twice; keep one vector for it")
    rows = pd.Index(keys).get_indexer(wanted)
    where, found = keys.index[0][0], np.count_nonzero(rows >= 0)
    if 20 * found < len(rows) or 2 * found < min(len(rows), len(keys)):
        raise InputError(
            f"{where}: its {len(keys)} keys match only {found} of {len(rows)} turns, and not "
            f"{listing(wanted[rows < 0], 3)}; correct the keys, or give each turn that has no "
            "vector a row of NaN"
        )
    check_array(len(rows) * matrix.shape[1], where)
    joined = matrix[rows]
    joined[rows < 0] = np.nan
    unused = keys[~keys.isin(wanted)]
    logger.info(
        "%s: vectors for %d of %d turns%s%s",
        where,
        found,
        len(rows),
        f"; none for {listing(wanted[rows < 0], 3)}" if (rows < 0).any() else "",
        f"; no turn for {listing(unused, 3)}" if len(unused) else "",
    )
    return joined


def _join(given: Keyed, corpus: Corpus) -> np.ndarray:
    keys, matrix, names = given

    def combined(columns: pd.DataFrame) -> pd.Series:
        parts = [map_distinct(columns[name], clip_key) for name in keys]
        if "split" in keys:
            parts[0] = map_distinct(parts[0], lambda name: SPLIT_NAMES.get(name.lower(), name))
        return parts[0].str.cat(parts[1:], sep="/") if parts[1:] else parts[0]

    theirs, where = combined(keys), keys.index[0][0]
    if len(keys.columns) > 1:
        candidates = [combined(corpus.turns)] if set(keys) <= set(corpus.turns) else []
    else:
        candidates = [map_distinct(ids, clip_key) for ids in _ids(corpus, keys.columns[0])]
    if list(keys) == [""] and theirs.str.isdecimal().all():
        candidates = _for_bare_numbers(theirs, candidates, corpus, has_header=bool(names))
    matches = [ours for ours in candidates if ours.isin(theirs).any()]
    if not matches:
        raise InputError(
            f"{where}: no key ({listing(theirs, 3)}) matches a turn; key the rows by turn id, by "
            "clip name, or by a column that has the same name in the table"
        )
    ours = max(matches, key=lambda ids: ids[ids.isin(theirs)].nunique())
    ours.index = pd.MultiIndex.from_frame(corpus.turns[["file", "row"]])
    refuse(
        ours,
        ours.duplicated() & ours.isin(theirs),
        f"the key {{}} of {where} fits several turns; key it by split, dialogue and turn columns",
    )
    return gather(theirs, matrix, ours)


def _for_bare_numbers(
    keys: pd.Series, ids: list[pd.Series], corpus: Corpus, has_header: bool
) -> list[pd.Series]:
    """A nameless column of numbers is most often pandas' index, which counts rows from 0."""
    if "Unnamed: 0" in corpus.table:
        return [map_distinct(corpus.table["Unnamed: 0"], to_id)]
    rows, numbers = pd.Series(np.arange(len(corpus))).astype(str), set(keys)
    same = [each for each in ids if set(each) == numbers]
    if numbers == set(rows) and (has_header or not same):
        return [rows]
    if same or not has_header:
        return same or ids
    raise InputError(
        f"{keys.index[0][0]}: its first column has no name, and is neither every row's number nor "
        "every turn's id; give it the name of the table's column that it matches"
    )


def _ids(corpus: Corpus, name: str) -> Iterator[pd.Series]:
    """What could name a turn: the table's column of that name, or else any id or clip it has."""
    table, turns = corpus.table, corpus.turns
    if named := [column for column in table if name and column_key(column) == column_key(name)]:
        yield table[named[0]]
        return
    yield from (table[column] for column in table if column_key(column) in KEY_NAMES)
    yield from (turns[role] for role in ("turn", "audio", "video") if role in turns)
    if "turn" in turns:
        yield "dia" + turns["dialogue"] + "_utt" + turns["turn"]
