"""A row for each speaker of each dialogue, with the dialogues that went worst first."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from erc_graph.emotions import look_up, valences
from erc_graph.errors import InputError
from erc_graph.io.writing import check_path, write_table
from erc_graph.reports.conversations import Conversations
from erc_graph.runs import Predictor, load

logger = logging.getLogger(__name__)

# How far the mean valence after a turn must be from that before it.
_LEAST_CHANGE = 0.4


def summarize(
    run: Predictor | str | os.PathLike[str],
    data: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    bad: Sequence[str] | str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """How each dialogue went for each of its speakers, worst first.

    Args:
        run: A run folder, or a `Predictor`.
        data: Anything that `read_corpus` reads, or a recording. Its labels are ignored.
        out: A csv, tsv, xlsx, json or jsonl file to write the table to.
        bad: The labels that are cause for concern; by default the emotions known to be negative.
        **options: As in `Predictor.predict`.
    """
    predictor = run if isinstance(run, Predictor) else load(run)
    valence = valences(names := predictor.require_classes("summarize").names, bad)
    if bad is None and (unknown := [name for name in names if not look_up(name)]):
        fix = f"name all the bad ones in `bad`, as in --bad {unknown[0]!r}"
        if min(valence) >= 0:
            raise InputError(f"none of the labels {', '.join(names)} is known to be bad; {fix}")
        logger.warning(
            "%s count as neither good nor bad; to change that, %s", ", ".join(unknown), fix
        )
    path = check_path(out) if out else None
    corpus, allow_missing = predictor.read(data, **options)
    if path:
        check_path(path, corpus.sources)
    probabilities = predictor.probabilities(predictor.encode(corpus, allow_missing))
    table = summary_table(Conversations(corpus, probabilities, predictor.target), valence)
    table = table.reset_index(drop=True)
    if path:
        write_table(table, path, "summary")
        logger.info("Wrote the summary of %d dialogues to %s", len(corpus.ptr) - 1, path)
    return table


def summary_table(conversations: Conversations, valence: Sequence[float]) -> pd.DataFrame:
    """The table of `summarize`, indexed by the dialogues' numbers."""
    corpus, lengths = conversations.corpus, conversations.lengths
    dialogue = np.arange(len(lengths)).repeat(lengths)
    turns = corpus.turns.reindex(columns=["speaker", "text"], fill_value="").iloc[corpus.order]
    voice = pd.factorize(turns["speaker"])[0]
    track = pd.factorize(dialogue * (voice.max() + 1) + voice)[0]
    # From here on, each speaker's turns lie together.
    spoken, counts = np.argsort(track, kind="stable"), np.bincount(track)
    first, rows = counts.cumsum() - counts, corpus.order[spoken]
    nth = np.arange(len(rows)) - first.repeat(counts) + 1
    predicted, names = conversations.predicted[rows], np.array(conversations.label_names, object)

    # Later turns count for more. One imagined calm turn keeps a lone remark from topping the list.
    badness = conversations.probabilities[rows] @ np.maximum(np.negative(valence), 0)
    concern = np.add.reduceat(nth * badness, first) / (counts * (counts + 1) / 2 + 1)
    turning = _turning_points(np.array(valence)[predicted], nth, first, counts)
    own, turned = dialogue[spoken[first]], turning >= 0
    table = pd.DataFrame(
        {
            "dialogue": np.array(conversations.names, object)[own],
            "speaker": turns["speaker"].to_numpy()[spoken[first]],
            "concern": (100 * concern).round(1),
            "turns": counts,
            "began": names[predicted[first]],
            "ended": names[predicted[first + counts - 1]],
            "turned_at": pd.array(spoken[turning] - corpus.ptr[own] + 1, "Int64"),
            "turned_to": np.where(turned, names[predicted[turning]], ""),
            "turning_text": np.where(turned, turns["text"].to_numpy()[spoken[turning]], ""),
        },
        index=own,
    )
    table.loc[~turned, "turned_at"] = pd.NA
    for number, name in enumerate(names):
        table[f"share_{name}"] = (
            np.add.reduceat(predicted == number, first, dtype=int) / counts
        ).round(4)
    worst = pd.Series(concern).groupby(own).transform("max").to_numpy()
    return table.iloc[np.lexsort((-concern, own, -worst))]


def _turning_points(
    valence: np.ndarray, nth: np.ndarray, first: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """For each speaker, the turn that best divides their valences into two levels, or -1."""
    total, before = np.add.reduceat(valence, first).repeat(counts), valence.cumsum() - valence
    before -= before[first].repeat(counts)
    earlier, later = nth - 1, counts.repeat(counts) - nth + 1
    change = (total - before) / later - before / np.maximum(earlier, 1)
    is_step = (earlier > 0) & (change * np.diff(valence, prepend=0) > 0)
    gain = np.where(is_step & (np.abs(change) >= _LEAST_CHANGE), change**2 * earlier * later, 0)
    best = pd.Series(gain).groupby(first.repeat(counts)).idxmax().to_numpy()
    return np.where(gain[best] > 0, best, -1)
