"""The list that a report opens on, as the values that its script draws from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from erc_graph.reports.conversations import Conversations
from erc_graph.reports.summary import summary_table

MAX_TURNS_LISTED = 500_000
MAX_CHARACTERS = 500


def inbox(conversations: Conversations, valence: Sequence[float]) -> list[dict[str, Any]]:
    """The dialogues, worst first, each as it went for the speaker that it went worst for."""
    table, corpus = summary_table(conversations, valence), conversations.corpus
    table = table[~table.index.duplicated()]
    table = table[conversations.lengths[table.index].cumsum() <= MAX_TURNS_LISTED]
    spoken = corpus.turns.reindex(columns=["speaker", "text"], fill_value="").iloc[corpus.order]
    predicted = conversations.predicted[corpus.order]
    turns = list(
        zip(
            map(_shortened, spoken["speaker"]),
            map(_shortened, spoken["text"]),
            predicted.tolist(),
            np.rint(100 * conversations.probabilities[corpus.order, predicted])
            .astype(int)
            .tolist(),
            strict=True,
        )
    )
    classes = pd.Index(conversations.label_names)
    columns = {
        "name": table["dialogue"],
        "speaker": table["speaker"].map(_shortened),
        "concern": table["concern"],
        "began": classes.get_indexer(table["began"]),
        "ended": classes.get_indexer(table["ended"]),
        "turned": table["turned_at"].fillna(0),
        "turns": pd.Series([turns[corpus.ptr[d] : corpus.ptr[d + 1]] for d in table.index]),
    }
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else f"{text[: MAX_CHARACTERS - 1]}…"
