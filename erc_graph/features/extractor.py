"""The interface between raw turns and vectors."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from erc_graph.errors import InputError


class Clip(NamedTuple):
    """The part of a media file that holds one utterance; `end=None` runs to the file's end."""

    path: Path
    start: float = 0.0
    end: float | None = None


class Missing(Exception):
    """One input yields no vector. The cause is stored, so it names no path and quotes no text."""


class Extractor(ABC):
    """Turns texts (`str`) or audio or video (`Clip`) into one vector each.

    A vector must depend only on its own input, the class's name and `settings`, since the store
    is keyed by those. Load models on first use, so that a run served by the store loads none.
    """

    #: Inputs a call to `extract`. A job that is killed resumes after a recent call.
    batch_size = 32

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that changes the vectors, as JSON values."""
        return {}

    @property
    @abstractmethod
    def width(self) -> int:
        """The length of each vector."""

    @abstractmethod
    def extract(self, inputs: Sequence[Any]) -> Sequence[np.ndarray | Missing] | np.ndarray:
        """A vector for each input, or `Missing(cause)` in its place."""


class ClipExtractor(Extractor):
    """An extractor that takes one clip at a time."""

    batch_size = 1

    @abstractmethod
    def extract_clip(self, clip: Clip) -> np.ndarray:
        """The clip's vector. Raises `Missing` if it has none."""

    def extract(self, inputs: Sequence[Clip]) -> list[np.ndarray | Missing]:
        return [or_missing(self.extract_clip, clip) for clip in inputs]


def or_missing[T](read: Callable[[Clip], T], clip: Clip) -> T | Missing:
    try:
        return read(clip)
    except Missing as missing:
        return Missing(str(missing))  # a traceback would keep the frames alive


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"extracting these features needs the module {error.name}: "
            f'run pip install ".[{extra}]" in the erc_graph source folder'
        ) from error
