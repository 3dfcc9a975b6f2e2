"""What a reader can offer. Each kind of input has one, listed in `readers.py`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from .columns import Columns
from .source import Source


@dataclass(frozen=True)
class Request:
    """How some input is to be read.

    Attributes:
        columns: The user's names for columns.
        options: The other arguments of `read_corpus`.
        alone: Whether a file is the only table that is read from its folder.
    """

    columns: Columns
    options: Mapping[str, Any]
    alone: bool = True


class Reader:
    """Override the ways that your input comes in. Each returns `None` for input of another kind.

    Attributes:
        suffixes: The endings of the files that `read_file` takes.
        side_suffixes: Those of them that are passed over in a folder, as notes and archives are.
        patterns: Where else in a folder its tables may lie.
        corpus: The name of the known corpus, as in `Source.name`.
        url: Where that corpus's files are published.
        checksums: The SHA-256 of each of those files.
    """

    suffixes: tuple[str, ...] = ()
    side_suffixes: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    corpus = ""
    url = ""
    checksums: ClassVar[Mapping[str, str]] = {}

    def read_file(self, path: Path, request: Request) -> Source | pd.DataFrame | None:
        """A `Source`, or a bare table that every reader's `read_table` gets to see."""
        return None

    def read_document(self, data: Any, path: Path) -> Source | None:
        """The content of a JSON file."""
        return None

    def read_table(self, table: pd.DataFrame, path: Path, request: Request) -> Source | None:
        return None

    def read_folder(self, folder: Path) -> Source | Path | None:
        """A `Source`, or the one file to read."""
        return None

    def generate(self) -> Source | None:
        """The corpus, if its name is enough to make it."""
        return None

    def finish(self, source: Source, request: Request) -> None:
        """Check this reader's options, and apply them if the source is its `corpus`."""
