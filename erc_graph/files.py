"""Where the library keeps files, and how it writes them."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from safetensors import SafetensorError

from erc_graph.errors import InputError

_RUN_FILES = r"(run|config|splits|history|metrics|encoder)\.json|model\.safetensors"


def cache_dir() -> Path:
    """The folder for downloads and extracted features; `ERC_GRAPH_CACHE` moves it."""
    return Path(os.environ.get("ERC_GRAPH_CACHE") or platformdirs.user_cache_dir("erc_graph"))


def is_writable(folder: Path) -> bool:
    """Whether files can be made in `folder`, or in its nearest parent if it is yet to be made."""
    nearest = next(filter(os.path.exists, [folder, *folder.absolute().parents]))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def is_run(folder: Path) -> bool:
    return has_format(folder / "run.json", "erc_graph run")


def has_format(path: Path, name: str) -> bool:
    """Whether it is a JSON file that says so."""
    try:
        return json.loads(path.read_bytes())["format"] == name
    except OSError, ValueError, KeyError, TypeError:
        return False


def spare_runs(path: Path) -> Path:
    """Refuse an output path that is a file of any run, by its own name or through a link."""
    for file in (path := path.expanduser(), path.resolve()):
        if re.fullmatch(_RUN_FILES, file.name.lower()) and is_run(file.parent):
            raise InputError(f"{path}: this is a file of a run; write to another name")
    return path


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch file name that replaces `path` only if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            flush(scratch)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait for the disk, which may report only now that it is full."""
    with path.open("r+b") as file:
        os.fsync(file)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the place of a failed write, which a full disk's own error does not."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path}: cannot be written ({cause}); choose a writable place with free space"
        ) from error
