"""Cross-validation: each labelled turn is a test turn once."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from erc_graph.config import Config
from erc_graph.constants import MAX_FOLDS
from erc_graph.data.copies import first_turns
from erc_graph.data.preparation import PreparedData, split_and_encode
from erc_graph.data.splits import shuffled
from erc_graph.errors import InputError
from erc_graph.io.cells import map_distinct, natural_key, to_id, unify
from erc_graph.io.columns import column_key
from erc_graph.io.corpus import Corpus
from erc_graph.io.source import listing


def assign_folds(data: PreparedData) -> dict[str, np.ndarray]:
    """Each fold's name and the rows that it tests."""
    (column, count), dialogue = _parsed(data.config.folds), data.dialogues.dialogue
    rows = np.flatnonzero(data.target.is_labelled(data.dialogues.y))
    # What is dealt: a column's values, or dialogues, whose copies stay together.
    if column:
        item, names = pd.factorize(_values(data.corpus, column, rows))
        groups = np.arange(len(names))
    else:
        item, numbers = pd.factorize(dialogue[rows])
        names, groups = first_turns(data.corpus, "dialogue")[numbers], data.groups[numbers]
    most, what = len(np.unique(groups)), f"values of {column}" if column else "different dialogues"
    if not 2 <= (wanted := most if count is None else count) <= min(most, MAX_FOLDS):
        fix = f", as in --folds {column}:10" if most > MAX_FOLDS and column else ""
        raise InputError(
            f"folds: {wanted} folds cannot be made of {most} {what}; "
            f"there must be 2 to {MAX_FOLDS}, and no more than those{fix}"
        )
    if count is None:
        found = {name: rows[names[item] == name] for name in sorted(names, key=natural_key)}
    else:
        fold = shuffled(groups, names, data.config.split_seed)[item] % count
        found = {str(number + 1): rows[fold == number] for number in range(count)}
    for name, tested in found.items():
        if np.isin(dialogue[rows], dialogue[tested]).all():
            raise InputError(
                f"folds: every labelled dialogue has a turn of fold {name!r}, which leaves none to "
                "train on; choose another column, or a number of folds"
            )
    return found


def each_fold(data: PreparedData, config: Config) -> Iterator[tuple[str, PreparedData]]:
    """The data as each fold has it, with roles and scaling from its own training dialogues.

    A dialogue with a tested turn is held out whole. Its other turns are context, without labels.
    """
    corpus, dialogue = data.corpus, data.dialogues.dialogue
    config = config.model_copy(update={"modalities": list(data.sources)})
    for name, tested in assign_folds(data).items():
        held = np.isin(dialogue, dialogue[tested])
        keeps_label = ~held | np.isin(np.arange(len(corpus)), tested)
        turns = corpus.turns.assign(
            split=np.where(held, "test", "train"),
            label=corpus.turns["label"].where(keeps_label, ""),
        )
        yield (
            name,
            split_and_encode(replace(corpus, turns=turns), config, data.contents, data.groups),
        )


def _parsed(folds: int | str | None) -> tuple[str, int | None]:
    """The column and the number of folds, as far as each is given."""
    column, _, number = str(folds).rpartition(":")
    return (column, int(number)) if number.isdecimal() else (str(folds), None)


def _values(corpus: Corpus, column: str, rows: np.ndarray) -> np.ndarray:
    """Those of a column of the input; or else the speaker, dialogue, file or recording."""
    turns = corpus.turns
    ours = {"speaker": turns["speaker"], "dialogue": turns["dialogue"], "file": turns["file"]}
    ours["recording"] = turns.get("audio", turns.get("video", turns["file"]))
    own = {column_key(name): cells for name, cells in corpus.table.items()}
    if (cells := (ours | own).get(column_key(column))) is None:
        raise InputError(
            f"folds: no column {column!r}; the columns are {listing(corpus.table, 30)}"
        )
    values = unify(map_distinct(cells.iloc[rows].map(to_id), str)).to_numpy(object)
    if (empty := values == "").any():
        raise InputError(f"{corpus.place(rows[empty][0])}: no {column}, so the turn is in no fold")
    return values
