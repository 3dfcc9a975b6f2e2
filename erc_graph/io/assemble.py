"""From a reader's table to a `Corpus`. Every input takes this one path."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..modalities import MODALITIES
from . import advice
from .cells import fold, joined_key, map_distinct, mended, to_id, to_seconds, to_text, unify
from .columns import Columns, is_usual, key_columns, match_columns, role_of
from .corpus import Corpus
from .labels import SPLIT_NAMES, find_classes, relabel, without_placeholders
from .media import absolute_paths, media_times, recording_columns
from .moments import in_milliseconds
from .order import spoken_order
from .source import Source, refuse
from .tasks import label_columns, read_labels
from .vectors import holds_vectors, stack_cells

logger = logging.getLogger(__name__)

_WORDS = ("speaker", "text", "label")
_TIMES = ("start", "end", "time", "date")


def assemble(
    source: Source,
    columns: Columns,
    *,
    task: str,
    labels: bool,
    label_names: Sequence[str] | None,
    recording: Path | None,
    modalities: Sequence[str],
) -> Corpus:
    """Interpret a source's columns. The arguments are those of `read_corpus`."""
    table = source.table.copy(deep=False)
    where = table.index[0][0]
    further = [
        m for m in modalities if m not in MODALITIES and m in table and holds_vectors(table[m])
    ]
    is_plain = task == "classification"
    if is_plain and labels and key_columns(table.columns, columns, where, "label"):
        raise InputError(f"{where}: several label columns need --task multilabel or regression")
    rated = [] if is_plain else label_columns(table, columns, task, label_names, labels)
    unknown = [n for n in table if not role_of(n, columns) and n not in (*further, *rated)]
    columns = {**columns} if labels and is_plain else {**columns, "label": None}
    matched, key = _match(table, columns, where)
    matched |= {modality: modality for modality in further}
    for name in (matched[role] for role in _WORDS if role in matched):
        table[name] = mended(table[name])
    implied = {
        role: c for role, c in source.implied.items() if c is not None and role not in columns
    }
    cells = implied | {role: table[name] for role, name in matched.items()}
    if key:
        cells["dialogue"] = joined_key(table[key].apply(_text))

    inline = [m for m in (*MODALITIES, *further) if m in cells and holds_vectors(cells[m])]
    vectors = source.vectors | {modality: stack_cells(cells.pop(modality)) for modality in inline}
    if "visual" in cells:
        cells.setdefault("video", cells.pop("visual"))
    if recording:
        cells |= recording_columns(recording, table.index)

    blank = pd.Series("", index=table.index, dtype=object)
    turns = {role: _text(c) for role, c in cells.items() if role not in _TIMES}
    turns = dict.fromkeys(["dialogue", "speaker", "label", "split"], blank) | turns
    if "dialogue" in cells:
        turns["dialogue"] = map_distinct(turns["dialogue"], to_id)
        _check_filled(turns["dialogue"], "dialogue")
    elif "dialogue" not in {*columns, *source.implied}:
        advice.check_dialogue(table[unknown], turns.get("turn"), where)
    if "speaker" not in {*columns, *source.implied} and not is_usual(matched.get("speaker")):
        _check_speaker(turns, table[unknown], where)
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
    turns["speaker"] = unify(turns["speaker"])
    number = _number_dialogues(turns["dialogue"], split)
    key = key or [matched[role] for role in ("dialogue",) if role in matched]
    order = spoken_order(
        number,
        cells,
        turns,
        columns,
        lambda: advice.for_repeated_turns(table[unknown], key, turns["turn"]),
    )

    if is_plain:
        label = without_placeholders(turns["label"], label_names or ())
        classes = find_classes(label, source.classes) if label_names is None else label_names
        label = relabel(label, classes)
    else:
        given = table[rated if labels else []].apply(mended)
        label, classes = read_labels(given, task, label_names, source.classes)
    turns |= {"label": label, "split": split.where(known, "")}
    turns |= {role: absolute_paths(turns[role]) for role in ("audio", "video") if role in turns}
    if {"start", "end", "text"} <= cells.keys() and in_milliseconds(
        cells["start"], cells["end"], turns["text"]
    ):
        logger.info("%s: the start and end times are in milliseconds", where)
        cells |= {role: to_seconds(cells[role]) / 1000 for role in ("start", "end")}
    turns |= media_times(turns, cells, matched, columns, recording)

    frame = pd.DataFrame({role: column.to_numpy() for role, column in turns.items()})
    frame["file"], frame["row"] = (table.index.get_level_values(level) for level in (0, 1))
    table = table.drop(columns=[matched[modality] for modality in inline])
    files = [*map(Path, table.index.unique(0)), *source.files, *filter(None, [recording])]
    sources = tuple(file.absolute() for file in files)
    table, rest = table.reset_index(drop=True), (sources, source.vector_names, source.extractors)
    ptr = np.append(0, np.bincount(number).cumsum())
    kind = source.from_papers, task, source.text_layers
    return Corpus(source.name, table, frame, order, ptr, [*classes], vectors, *rest, *kind)


def _match(table: pd.DataFrame, columns: Columns, where: str) -> tuple[dict[str, str], list[str]]:
    matched = match_columns(table.columns, columns, where)
    speaker = matched.get("speaker")
    guessed = speaker and "speaker" not in columns and not is_usual(speaker)
    if guessed and not advice.holds_names(table[speaker]):
        del matched["speaker"]
    logger.debug("%s: columns %s", where, matched)
    return matched, key_columns(table.columns, columns, where)


def _check_speaker(turns: dict[str, pd.Series], others: pd.DataFrame, where: str) -> None:
    if not advice.tells_speakers_apart(turns["speaker"], turns["dialogue"]):
        advice.check_speaker(others, turns["dialogue"], where)
        logger.info("%s: no column tells speakers apart, so each dialogue has one", where)


def _number_dialogues(dialogue: pd.Series, split: pd.Series) -> np.ndarray:
    """Each row's dialogue, numbered in order of first appearance."""
    ids, splits = pd.factorize(dialogue)[0], pd.factorize(split)[0]
    number = pd.factorize(ids * (splits.max() + 1) + splits)[0]
    if number.max() > ids.max():
        logger.info("Some dialogue ids occur in several splits; each is a dialogue of its own")
    if (np.diff(number) < 0).any():
        logger.info("Some dialogues' rows are not adjacent; they are joined by their ids")
    return number


def _text(cells: pd.Series) -> pd.Series:
    first, values = cells.iloc[:1000], cells.to_numpy(object)
    if {*map(type, values)} == {str} and 2 * first.nunique() > len(first):  # too few repeat to pay
        return pd.Series([*map(to_text, values)], cells.index, object, cells.name)
    try:
        return map_distinct(cells, to_text).rename(cells.name)
    except TypeError:  # a list cannot be hashed
        nested = np.array([isinstance(cell, list | dict | set | np.ndarray) for cell in cells])
        inner = (
            next(iter(first)) if isinstance(first := cells[nested].iat[0], dict) and first else 0
        )
        fix = (
            f"give one value a row, or map a part of it, such as {cells.name}.{inner}, in `columns`"
        )
        refuse(cells, nested, f"column {cells.name!r} holds {{}}; {fix}")
        raise


def _check_filled(cells: pd.Series, role: str) -> None:
    empty = cells == ""
    if not empty.all():
        fix = f"give it in every row, or ignore the column with --column {role}=''"
        refuse(cells, empty, f"the {role} is empty; {fix}")
