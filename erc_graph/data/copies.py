"""Which dialogues are one conversation: copies, grown copies, and parts in several splits.

A grouping gives each dialogue the number of the first dialogue of its group.
"""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from erc_graph.data.contents import TELLING_SIZE, Contents
from erc_graph.io.cells import natural_key
from erc_graph.io.corpus import Corpus

# Once this share of what a table says is repeated, it is a second export, down to its every "ok".
_REPEATED_SHARE = 0.25


def find_groups(corpus: Corpus, contents: Contents) -> np.ndarray:
    """The grouping of a corpus's own dialogues."""
    return _components(copies(contents), _parts(corpus))


def copies(contents: Contents, first_new: int = 0) -> np.ndarray:
    """The grouping by content. Whether short ones count depends on those from `first_new` on."""
    keys = sum(contents.signals.values(), contents.wholes)
    same, sizes = _first_alike(keys), contents.sizes
    new = np.unique(same[first_new:])
    repeated = sizes[new][np.bincount(same)[new] > 1].sum() > _REPEATED_SHARE * sizes[new].sum()
    counted = is_telling(contents) | (repeated & (sizes > 0))
    numbers, transcripts = np.arange(len(same)), contents.transcripts
    resegmented = np.where(transcripts != 0, _first_alike(transcripts), numbers)
    return _components(np.where(counted, same, numbers), resegmented, _grown(contents))


def is_telling(contents: Contents) -> np.ndarray:
    """Whether a dialogue that is the same as this one is so by more than chance."""
    return np.any([contents.sizes >= TELLING_SIZE, *contents.signals.values()], axis=0)


def least_in_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return pd.Series(values).groupby(groups).transform("min").to_numpy()


def first_turns(corpus: Corpus, column: str) -> np.ndarray:
    """Each dialogue's value of a column."""
    return corpus.turns[column].iloc[corpus.order[corpus.ptr[:-1]]].astype(str).to_numpy(object)


def _grown(contents: Contents) -> np.ndarray:
    """For each dialogue, the longest that begins with all of it, or else itself.

    One that goes on in several ways is a stock opening, such as a bot's, and no copy.
    """
    numbers, whole, inner = np.arange(len(contents)), contents.wholes, contents.stages.copy()
    inner[contents.lengths.cumsum() - 1] = 0
    met = (inner != 0) & pd.Index(inner).isin(whole)
    longer = numbers.repeat(contents.lengths)[met]
    ends = pd.DataFrame({"from": inner[met], "to": whole[longer], "number": longer})
    ends = ends[~ends["to"].isin(ends["from"])].drop_duplicates(["from", "to"])
    ends = ends.drop_duplicates("from", keep=False).set_index("from")["number"]
    found = ends.reindex(whole, fill_value=-1).to_numpy(np.int64)
    return np.where(found < 0, numbers, found)


def _parts(corpus: Corpus) -> np.ndarray:
    """The grouping by id, if the splits were dealt by row; not if each has ids of its own."""
    same = _first_alike(ids := first_turns(corpus, "dialogue"))
    shared = np.bincount(same)[same] > 1
    return same if shared.any() and _is_cut(corpus, ids, same, shared) else np.arange(len(same))


def _is_cut(corpus: Corpus, ids: np.ndarray, same: np.ndarray, shared: np.ndarray) -> bool:
    lengths, splits = np.diff(corpus.ptr), first_turns(corpus, "split")
    dialogue = np.arange(len(ids)).repeat(lengths)[np.argsort(corpus.order)]
    id_of_row, half = same[dialogue], len(np.unique(same[shared])) / 2
    if has_turn_ids := "turn" in corpus.turns:
        turns = pd.DataFrame({"id": id_of_row, "turn": corpus.turns["turn"].to_numpy()})
        if turns["id"][turns.duplicated()].nunique() > half:
            return False
    adjacent = (np.diff(id_of_row) == 0) & (np.diff(dialogue) != 0)
    if len(np.unique(id_of_row[1:][adjacent])) > half:
        return True
    # Ids that start again are the lowest ones, and name dialogues of the usual length.
    main = splits == pd.Series(lengths).groupby(splits).sum().idxmax()
    ranked, again = sorted(set(ids), key=natural_key), set(ids[shared])
    lowest = len(again.intersection(ranked[: len(again)])) > 0.8 * len(again)
    usual = lengths[shared & ~main].mean() > lengths[main].mean() / 2
    # If all ids are shared, they are the lowest either way.
    return not (lowest and usual) or (has_turn_ids and len(again) > 0.8 * len(ranked))


def _first_alike(keys: np.ndarray) -> np.ndarray:
    codes = pd.factorize(keys)[0]
    return np.unique(codes, return_index=True)[1][codes]


def _components(*links: np.ndarray) -> np.ndarray:
    """The grouping in which each dialogue is with the one that each of `links` gives it."""
    size, to = len(links[0]), np.concatenate(links)
    graph = coo_array((np.ones(len(to)), (np.arange(len(to)) % size, to)), shape=(size, size))
    return _first_alike(connected_components(graph, directed=False)[1])
