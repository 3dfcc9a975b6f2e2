"""A linear model on text in context, taught by a slow one on some of the same turns."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import Ridge

from erc_graph.data.scaling import CHUNK_VALUES
from erc_graph.io import Vectors

logger = logging.getLogger(__name__)

# All chosen on validation splits.
_PENALTY = 2000
_TEMPERATURE = 2.5
_STUDENTS_SHARE, _TEXTS_FOR_HALF_OF_IT = 0.7, 100
_MOST_ROWS = 20_000


class Linear(NamedTuple):
    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, x: Vectors, rows: np.ndarray) -> np.ndarray:
        chunks = np.array_split(rows, 1 + len(rows) * x.shape[1] // CHUNK_VALUES)
        return np.concatenate([np.nan_to_num(x[c]) @ self.weight.T + self.bias for c in chunks])


def teach(
    x: Vectors,
    texts: pd.Series,
    opinions: Callable[[Sequence[str]], np.ndarray],
    prior: Linear,
    most: int,
) -> tuple[Linear, np.ndarray]:
    """The student, and each turn's logits: its own, mixed with the teacher's where that has read.

    The teacher reads at most `most` different texts: half at random, and then those that a student
    of that half is least sure of, which lie on the borders of the rare classes too.
    """
    codes, distinct = pd.factorize(texts.mask(texts == ""))
    rows, said = np.arange(len(codes)), np.full((len(distinct) + 1, len(prior.bias)), np.nan)

    def ask(chosen: np.ndarray) -> tuple[Linear, np.ndarray]:
        logger.info("The teacher reads %d of %d different texts", len(chosen), len(distinct))
        said[chosen] = opinions(distinct[chosen].tolist())
        taught = np.flatnonzero(~np.isnan(said[codes, 0]))
        some = taught[:: 1 + len(taught) // _MOST_ROWS]
        return _fit(x, some, said[codes[some]], prior), taught

    # By a hash, so that the order of the rows does not matter.
    shuffled = np.argsort(pd.util.hash_array(distinct.to_numpy(object)))
    student, taught = ask(shuffled if len(distinct) <= most else shuffled[: (most + 1) // 2])
    if len(distinct) > most > 1:
        second, best = np.sort(student(x, rows), 1)[:, -2:].T
        doubtful = pd.unique(codes[np.argsort(best - second, kind="stable")])
        student, taught = ask(doubtful[(doubtful >= 0) & np.isnan(said[doubtful, 0])][: most // 2])

    logits, count = student(x, rows), min(most, len(distinct))
    share = _STUDENTS_SHARE * count / (count + _TEXTS_FOR_HALF_OF_IT)
    logits[taught] = share * logits[taught] + (1 - share) * (said[codes[taught]] + prior(x, taught))
    return Linear(*(each / _TEMPERATURE for each in student)), logits / _TEMPERATURE


def _fit(x: Vectors, rows: np.ndarray, opinions: np.ndarray, prior: Linear) -> Linear:
    """Regress on the teacher's logits, which say far more than its labels."""
    ridge = Ridge(_PENALTY).fit(np.nan_to_num(x[rows]), opinions)
    student = Linear(prior.weight + ridge.coef_, prior.bias + ridge.intercept_)
    # Regression draws every turn towards neutral. Give each class its share of the turns back.
    wanted = softmax(3 * (opinions + prior(x, rows)), 1).mean(0) + 1e-3
    logits, shift = student(x, rows), np.zeros(len(wanted))
    for _ in range(200):
        shift += np.log(wanted / (softmax(3 * (logits + shift), 1).mean(0) + 1e-3)) / 2
    return Linear(student.weight.astype(np.float32), (student.bias + shift).astype(np.float32))
