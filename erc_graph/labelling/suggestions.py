"""The turns whose labels would teach a run the most."""

import logging
import os
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from erc_graph.data.copies import first_turns
from erc_graph.data.dialogues import select
from erc_graph.errors import InputError
from erc_graph.features.inputs import has_raw
from erc_graph.features.lines import are_lines
from erc_graph.io import Corpus
from erc_graph.io.cells import is_placeholder, map_distinct
from erc_graph.io.columns import column_key, role_of
from erc_graph.io.sheets_to_fill import sheet_to_fill, write_sheet_to_fill
from erc_graph.io.writing import check_path
from erc_graph.reports.conversations import dialogue_names
from erc_graph.runs import Predictor, load

logger = logging.getLogger(__name__)

MAX_COUNT = 5000
_CANDIDATES_A_CHOICE = 15


def suggest(
    run: Predictor | str | os.PathLike[str],
    data: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    count: int = 200,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """A sheet of turns with their context, the run's `guess`, and an empty `label` to fill in.

    Turns that have a label are passed over, as are the data's val and test splits.

    Args:
        run: A run folder, or a `Predictor`.
        data: Anything that `read_corpus` reads, or a recording.
        out: An xlsx, csv, tsv, json or jsonl file to write. It must not exist, as it may be filled.
        count: How many turns.
        seed: Another seed gives other turns of the same worth.
        **options: As in `Predictor.predict`.
    """
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"count is {count}; give 1 to {MAX_COUNT:,}")
    if (path := check_path(out) if out else None) and path.exists():
        raise InputError(f"{path}: exists, and may hold someone's labels; write to a new name")
    predictor = run if isinstance(run, Predictor) else load(run)
    predictor.require_classes("suggest")
    corpus, allow_missing = predictor.read(data, **options)
    held_out = np.isin(first_turns(corpus, "split"), ["val", "test"])
    if held_out.any() and not held_out.all():
        logger.info("Leaving the %d val and test dialogues unlabelled for scoring", held_out.sum())
        corpus = select(corpus, np.flatnonzero(~held_out))
    rows = _open_rows(corpus, predictor.config.columns | dict(options.get("columns") or {}))

    dialogues = predictor.encode(corpus, allow_missing)
    probabilities = predictor.probabilities(dialogues)
    second, best = np.sort(probabilities[rows], 1)[:, -2:].T
    rows = rows[np.argsort(best - second, kind="stable")]
    rows = rows[~corpus.turns["text"].iloc[rows].duplicated()][: _CANDIDATES_A_CHOICE * count]
    vectors = [x[rows] for x in dialogues.vectors.values() if not are_lines(x)]
    chosen = rows[_varied(np.nan_to_num(np.hstack(vectors or [probabilities[rows]])), count, seed)]

    chosen = chosen[np.argsort(np.argsort(corpus.order)[chosen])]
    guesses = predictor.target.labels(probabilities[chosen])
    table = sheet_to_fill(corpus, dialogue_names(corpus), chosen, guesses)
    if path:
        write_sheet_to_fill(table, path, predictor.label_names)
        logger.info("Wrote %d turns to %s; fill in its column `label`", len(table), path)
    return table


def _open_rows(corpus: Corpus, columns: dict[str, Any]) -> np.ndarray:
    """Those with text and no label; or, if all have one, every row with text, to be checked."""
    if not has_raw(corpus, "text"):
        raise InputError(f"{corpus.turns['file'].iat[0]}: no turn has text to show in a sheet")
    said = (corpus.turns["text"] != "").to_numpy()
    named = [name for name in corpus.table if role_of(name, columns) == "label"]
    wanted = column_key(columns.get("label") or "label")
    for name in sorted(named, key=lambda name: column_key(name) != wanted)[:1]:
        blank = map_distinct(corpus.table[name].astype(str), is_placeholder, bool).to_numpy()
        if (said & blank).any():
            return np.flatnonzero(said & blank)
    return np.flatnonzero(said)


def _varied(x: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The most typical row of each of `count` clusters, so that no two teach the same."""
    if len(x) <= count:
        return np.arange(len(x))
    clusters = KMeans(count, random_state=seed, max_iter=10).fit(x)
    distance = np.square(x - clusters.cluster_centers_[clusters.labels_]).sum(1)
    ranks = pd.Series(distance).groupby(clusters.labels_).rank(method="first")
    return np.argsort(ranks.to_numpy(), kind="stable")[:count]
