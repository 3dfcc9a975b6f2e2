"""Predictions beside the rows they were made for."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .corpus import Corpus
from .writing import check_path, write_table


def prediction_table(
    corpus: Corpus, labels: Sequence[str], probabilities: np.ndarray, label_names: Sequence[str]
) -> pd.DataFrame:
    """The input's columns, then `prediction`, then `p_<class>` for each class.

    A regression has only `prediction`, or `prediction_<dimension>` for each of several.
    `labels` and `probabilities` are in input order. An input column with one of the new names, as
    in an earlier file of predictions, is kept as `input_<name>`.
    """
    if len(labels) != len(corpus) or np.shape(probabilities) != (len(corpus), len(label_names)):
        raise InputError(
            f"{len(labels)} labels and probabilities of shape {list(np.shape(probabilities))} do "
            f"not fit {len(corpus)} utterances and {len(label_names)} classes"
        )
    added = pd.DataFrame(np.asarray(probabilities), columns=[f"p_{name}" for name in label_names])
    if corpus.task != "regression":
        added.insert(0, "prediction", list(labels))
    else:
        added.columns = [
            f"prediction_{name}" if added.shape[1] > 1 else "prediction" for name in label_names
        ]
    ours = {name.casefold() for name in added}
    taken = ours | {str(name).casefold() for name in corpus.table}

    def rename(name: Any) -> Any:
        if str(name).casefold() in ours:
            while name.casefold() in taken:
                name = f"input_{name}"
        return name

    return pd.concat([corpus.table.rename(columns=rename), added], axis=1)


def check_output(corpus: Corpus, path: str | os.PathLike[str]) -> Path:
    """Refuse an output path that `write_predictions` would refuse, before any work is done."""
    return check_path(path, corpus.sources, len(corpus))


def write_predictions(
    corpus: Corpus,
    labels: Sequence[str],
    probabilities: np.ndarray,
    label_names: Sequence[str],
    path: Path | str,
) -> None:
    """Write `prediction_table` in the format of the path's suffix, so that no cell is a formula."""
    path = check_output(corpus, path)
    write_table(prediction_table(corpus, labels, probabilities, label_names), path, "predictions")
