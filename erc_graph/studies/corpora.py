"""The corpora of a study: their names, and the score that each is known by."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.emotions import neutral_classes
from erc_graph.io import Corpus
from erc_graph.io.labels import SPLIT_NAMES

_WHOLE = str | os.PathLike | PreparedData | Corpus | pd.DataFrame


def named_corpora(data: Any) -> dict[str, Any]:
    """Several, from a list or a mapping of whole corpora. Anything else is one, such as turns."""
    if isinstance(data, Mapping) and data and all(isinstance(d, _WHOLE) for d in data.values()):
        pairs = [(str(name), each) for name, each in data.items()]
    elif isinstance(data, list | tuple) and data and all(isinstance(d, _WHOLE) for d in data):
        pairs = [(_name(each), each) for each in data]
    else:
        pairs = [(_name(data), data)]
    named: dict[str, Any] = {}
    for name, each in pairs:
        name = unique = re.sub(r"[^\w+-]+", "-", name).strip("-+")[:60] or "data"
        taken, number = {known.casefold() for known in named}, 1
        while unique.casefold() in taken:
            unique = f"{name}-{(number := number + 1)}"
        named[unique] = each
    return named


def _name(data: Any) -> str:
    corpus = data.corpus if isinstance(data, PreparedData) else data
    if isinstance(corpus, Corpus):
        if corpus.name or not Path(data := corpus.turns["file"].iat[0]).exists():
            return corpus.name
    elif not isinstance(data, str | os.PathLike):
        return ""
    path = Path(os.path.normpath(Path(data).absolute()))  # a link keeps its own name
    name = path.name if path.is_dir() else path.stem
    return path.parent.name if name.lower() in (*SPLIT_NAMES, "data") else name


def customary_score(name: str, data: PreparedData, config: Config) -> str:
    """What papers report on this corpus; otherwise the score that chose the epoch."""
    is_dailydialog = "dailydialog" in re.sub(r"[\W_]", "", data.corpus.name + name).lower()
    if is_dailydialog and config.task == "classification" and neutral_classes(data.target.names):
        return "micro_f1_without_neutral"
    return config.monitor
