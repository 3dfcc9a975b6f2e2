"""From a reader's table to a `Corpus`. Every input takes this one path."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..modalities import MODALITIES
from .cells import fold, map_distinct, to_id, to_text, unify
from .columns import Columns, header_score, match_columns
from .corpus import Corpus
from .dialogues import group_dialogues
from .labels import SPLIT_NAMES, find_classes, relabel
from .media import absolute_paths, media_times, recording_columns
from .source import Source, listing, refuse
from .vectors import holds_vectors, stack_cells

logger = logging.getLogger(__name__)

_SURROGATE = re.compile("[\ud800-\udfff]")


def assemble(
    source: Source,
    columns: Columns,
    *,
    labels: bool,
    label_names: Sequence[str] | None,
    recording: Path | None,
    modalities: Sequence[str],
) -> Corpus:
    """Interpret a source's columns. The arguments are those of `read_corpus`."""
    table = source.table
    where = table.index[0][0]
    further = [
        m for m in modalities if m not in MODALITIES and m in table and holds_vectors(table[m])
    ]
    unknown = [name for name in table if not header_score([name], columns) and name not in further]
    columns = {**columns} if labels else {**columns, "label": None}
    matched = match_columns(table.columns, columns, where)
    matched |= {modality: modality for modality in further}
    logger.debug("%s: columns %s", where, matched)
    implied = {
        role: c for role, c in source.implied.items() if c is not None and role not in columns
    }
    cells = implied | {role: table[name] for role, name in matched.items()}
    for role in ("dialogue", "speaker"):
        if role not in {*cells, *columns, *source.implied}:
            _check_absent(role, table[unknown], where)

    inline = [m for m in (*MODALITIES, *further) if m in cells and holds_vectors(cells[m])]
    vectors = source.vectors | {modality: stack_cells(cells.pop(modality)) for modality in inline}
    if "visual" in cells:
        cells.setdefault("video", cells.pop("visual"))
    if recording:
        cells |= recording_columns(recording, table.index)

    blank = pd.Series("", index=table.index, dtype=object)
    turns = {role: _text(c) for role, c in cells.items() if role not in ("start", "end")}
    turns = dict.fromkeys(["dialogue", "speaker", "label", "split"], blank) | turns
    if "dialogue" in cells:
        turns["dialogue"] = map_distinct(turns["dialogue"], to_id)
        _check_filled(turns["dialogue"], "dialogue")
    if "speaker" in cells and "text" in cells and not vectors:
        said = [
            turns[role] != "" for role in ("speaker", "text", "audio", "video") if role in turns
        ]
        refuse(blank, ~np.any(said, axis=0), "no speaker and no text; fill in or delete the row")

    split = map_distinct(turns["split"], lambda name: SPLIT_NAMES.get(fold(name), fold(name)))
    known = split.isin(["", *SPLIT_NAMES])
    if labels:
        _check_filled(split, "split")
        refuse(turns["split"], ~known, "unknown split {}; write train, val or test")
    order, ptr = group_dialogues(turns["dialogue"], split, turns.get("turn"))

    classes = find_classes(turns["label"], source.classes) if label_names is None else label_names
    turns |= {
        "speaker": unify(turns["speaker"]),
        "label": relabel(turns["label"], classes),
        "split": split.where(known, ""),
    }
    turns |= {role: absolute_paths(turns[role]) for role in ("audio", "video") if role in turns}
    turns |= media_times(turns, cells, matched, columns, recording)

    frame = pd.DataFrame({role: column.to_numpy() for role, column in turns.items()})
    frame["file"], frame["row"] = (table.index.get_level_values(level) for level in (0, 1))
    table = table.drop(columns=[matched[modality] for modality in inline])
    files = [*map(Path, frame["file"].unique()), *source.files, *filter(None, [recording])]
    sources = tuple(file.absolute() for file in files)
    table, rest = table.reset_index(drop=True), (sources, source.vector_names, source.extractors)
    return Corpus(
        source.name, table, frame, order, ptr, [*classes], vectors, *rest, source.from_papers
    )


def _text(cells: pd.Series) -> pd.Series:
    try:
        text = map_distinct(cells, to_text)
    except TypeError:  # a list cannot be hashed
        nested = np.array([isinstance(cell, list | dict | set | np.ndarray) for cell in cells])
        refuse(cells, nested, f"column {cells.name!r} holds {{}}; give one value a row")
        raise
    # JSON can hold these, as where a chat export cut an emoji; no encoder or output file can.
    halves = np.array([not t.isascii() and bool(_SURROGATE.search(t)) for t in text.to_numpy()])
    refuse(cells, halves, "{} holds half of a Unicode character; delete it")
    return text


def _check_filled(cells: pd.Series, role: str) -> None:
    empty = cells == ""
    if not empty.all():
        refuse(cells, empty, f"the {role} is empty; give it in every row (unmerge merged cells)")


def _check_absent(role: str, others: pd.DataFrame, where: str) -> None:
    """One dialogue, or one speaker, is assumed only if no other column could say otherwise."""
    repeating = [name for name in others if 1 < others[name].map(str).nunique() < len(others)]
    if repeating:
        raise InputError(
            f"{where}: no {role} column; if it is one of {listing(repeating)}, name it in "
            f"`columns`, as in --column {role}={repeating[0]!r}, "
            f"or set {role}='' for a single {role}"
        )
    logger.info("%s: no %s column, so all rows have the same %s", where, role, role)
