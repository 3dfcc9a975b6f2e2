"""Speakers who recur across dialogues, and so can be learnt. Of others, only sameness counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from erc_graph.io.cells import fold, map_distinct
from erc_graph.io.corpus import Corpus

# Two strangers may well share a first name.
MIN_DIALOGUES = 3


def find_roles(corpus: Corpus, dialogues: np.ndarray, groups: np.ndarray) -> list[str]:
    """The names in at least three of these dialogues, or in both of two. Copies count once."""
    lengths, chosen = np.diff(corpus.ptr), np.isin(np.arange(len(groups)), dialogues)
    names = corpus.turns["speaker"].to_numpy()[corpus.order]
    met = pd.DataFrame({"name": names, "in": groups.repeat(lengths)})
    counts = met[chosen.repeat(lengths)].drop_duplicates()["name"].value_counts()
    least = np.clip(len(np.unique(groups[dialogues])), 2, MIN_DIALOGUES)
    return sorted(name for name in counts.index[counts >= least] if name)


def with_roles(corpus: Corpus, roles: Sequence[str]) -> Corpus:
    """Add the column `role`: the speaker as `roles` spells the name, or `""`."""
    known = {fold(role): role for role in roles}
    column = map_distinct(corpus.turns["speaker"], lambda name: known.get(fold(name), ""))
    return replace(corpus, turns=corpus.turns.assign(role=column))
