"""What a study found on one corpus. It is kept, so that a later corpus joins the same table."""

import json
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from erc_graph.files import atomic_path
from erc_graph.studies.results import read_record

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Findings:
    """The tables of `summarise` and `run_table`, and what a caption needs.

    Attributes:
        customary: The name of the score that the corpus is known by.
        shown: The scores of a table that has only this corpus.
        by_output: The scores of single classes or dimensions, by their titles.
        settings: Those that the user gave.
        notes: Sentences for the caption.
        since: When the corpus joined the table, which orders the columns.
    """

    corpus: str
    summary: pd.DataFrame
    runs: pd.DataFrame
    customary: str
    shown: list[str]
    by_output: dict[str, str]
    digits: int
    settings: dict[str, Any]
    notes: list[str]
    since: float = field(default_factory=time.time)

    def write(self, path: Path) -> None:
        earlier = self.read(path)
        own = replace(self, since=earlier.since) if earlier else self
        frames = {name: getattr(self, name).to_dict("list") for name in ("summary", "runs")}
        text = json.dumps({"format_version": FORMAT_VERSION} | vars(own) | frames)
        with atomic_path(path) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> Self | None:
        if (record := read_record(path, FORMAT_VERSION)) is None:
            return None
        del record["format_version"]
        return cls(**record | {name: pd.DataFrame(record[name]) for name in ("summary", "runs")})
