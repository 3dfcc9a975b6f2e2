"""The folder of finished runs, which any number of processes and machines may share."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from filelock import BaseFileLock, FileLock
from safetensors import SafetensorError, safe_open

from erc_graph.data.answers import Answers
from erc_graph.errors import InputError
from erc_graph.files import atomic_path

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1

Record = dict[str, Any]


@dataclass(frozen=True)
class Results:
    """A JSON file, the answers behind its scores, and a lock for each key."""

    folder: Path

    def read(self, key: str) -> Record | None:
        """The record, or `None` if its work is still to be done."""
        return read_record(self._path(key), FORMAT_VERSION)

    def write(self, key: str, record: Record) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION} | record)
        with atomic_path(self._path(key)) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")

    def read_answers(self, key: str, part: str) -> Answers | None:
        """A run's answers on a split. Those that 0.1.0 recorded have none."""
        try:
            with safe_open(self._path(key).with_suffix(".safetensors"), "np") as file:
                return Answers(*(file.get_tensor(f"{part}/{f.name}") for f in fields(Answers)))
        except OSError, SafetensorError:
            return None

    def write_answers(self, key: str, answers: Mapping[str, Answers]) -> None:
        arrays = {
            f"{part}/{name}": np.ascontiguousarray(values)
            for part, each in answers.items()
            for name, values in vars(each).items()
        }
        with atomic_path(self._path(key).with_suffix(".safetensors")) as scratch:
            scratch.write_bytes(safetensors.numpy.save(arrays))

    def corpus_folder(self, name: str) -> Path:
        return self.folder / "corpora" / name

    def corpus_folders(self) -> list[Path]:
        return sorted(filter(Path.is_dir, (self.folder / "corpora").iterdir()))

    def lock(self, key: str) -> BaseFileLock:
        """The system frees a lock when its holder dies, so none is ever stale."""
        return FileLock(self.folder / "runs" / "locks" / key)

    def _path(self, key: str) -> Path:
        return self.folder / "runs" / f"{key}.json"


def read_record(path: Path, newest: int) -> Record | None:
    try:
        record = json.loads(path.read_bytes())
        newer = record["format_version"] > newest
    except FileNotFoundError:
        return None
    except ValueError, KeyError, TypeError:
        logger.warning("%s is damaged, and counts as unfinished", path)
        return None
    if newer:
        raise InputError(
            f"{path}: has format version {record['format_version']}, and this erc_graph "
            f"reads up to {newest}; upgrade erc_graph"
        )
    return record
