"""A table on disk from hashes to bytes, which survives kills, damage and parallel jobs."""

import hashlib
import json
import logging
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from erc_graph.errors import InputError

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_LOCK_WAIT_SECONDS = 600
_KEYS_A_QUERY = 500
_QUICK_SECONDS, _WAITS_A_COMMIT = 0.02, 4
_CACHE_KIB = 64 << 10  # holds the index of two million keys
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_ADVICE = "name a writable folder with free space as `store` (--store)"
_SCHEMA = f"""
    PRAGMA page_size = 16384;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, crc INTEGER);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


def digest(*values: Any) -> bytes:
    """A key for some JSON values."""
    return hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=16).digest()


def file_digest(path: Path) -> bytes:
    """A hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


class Store:
    """One SQLite file. A damaged entry reads as absent, and a damaged file starts again.

    An `optional` store that cannot be written, or read, is passed over instead of refused.
    """

    def __init__(self, path: Path, optional: bool = False) -> None:
        self.path, self.optional, self._due = path, optional, 0.0

    def get(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """The `(key, value)` pairs that are present, in no set order."""
        with self._recovering(), closing(self._connect()) as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                marks = ",".join("?" * len(some))
                query = f"SELECT key, CAST(value AS BLOB), crc FROM entries WHERE key IN ({marks})"
                for key, value, crc in database.execute(query, some).fetchall():
                    if value and zlib.crc32(key + value) == crc:
                        yield key, value

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        """Write all of the entries or none."""
        rows = [(key, value, zlib.crc32(key + value)) for key, value in entries]
        with self._recovering(), closing(self._connect()) as database, database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    @contextmanager
    def putting(self) -> Iterator[Callable[[Iterable[tuple[bytes, bytes]]], None]]:
        """A `put` that may hold entries back until the block ends, if they come fast.

        A commit rewrites pages all over the index, so its cost grows with the store. Waiting
        between commits keeps them to a fixed share of the time.
        """
        held: list[tuple[bytes, bytes]] = []

        def commit() -> None:
            start, entries, held[:] = time.monotonic(), held[:], []
            self.put(entries)
            taken = time.monotonic() - start
            self._due = start + (1 + _WAITS_A_COMMIT) * taken if taken > _QUICK_SECONDS else 0

        def put(entries: Iterable[tuple[bytes, bytes]]) -> None:
            held.extend(entries)
            if time.monotonic() >= self._due:
                commit()

        try:
            yield put
        finally:
            if held:
                commit()

    @contextmanager
    def claim(self, key: bytes, wait: bool) -> Iterator[bool]:
        """Whether to do the work called `key` now, which another job may be doing.

        A claim only spares double work. It ends with its holder, and is not waited for without end.
        """
        path = self.path.with_suffix(f".{key.hex()}.lock")
        lock, free = FileLock(path), True
        try:
            lock.acquire(timeout=_LOCK_WAIT_SECONDS if wait else 0)
        except Timeout:
            free = wait
        except OSError:
            pass  # `put` names the fault of a folder that cannot be written
        try:
            yield free
        finally:
            if lock.is_locked:
                with suppress(OSError):
                    path.unlink()
                lock.release()

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as on_failure:
            database = sqlite3.connect(self.path, timeout=_LOCK_WAIT_SECONDS)
            on_failure.callback(database.close)
            database.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{self.path}: feature store format {version} is newer than format "
                    f"{FORMAT_VERSION}, which this erc_graph reads; upgrade or use another store"
                )
            if version < FORMAT_VERSION:
                database.executescript(_SCHEMA)
            on_failure.pop_all()
        return database

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        try:
            try:
                yield
            except sqlite3.DatabaseError as error:
                if not getattr(error, "sqlite_errorname", "").startswith(_DAMAGED):
                    raise
                self.path.unlink(missing_ok=True)
                log.warning("%s is damaged; its features will be extracted again", self.path)
        except (sqlite3.DatabaseError, OSError) as error:
            if not self.optional:
                message = f"{self.path}: cannot use the feature store ({error}); {_ADVICE}"
                raise InputError(message) from error
            _warn_once(self.path.parent)


@cache
def _warn_once(folder: Path) -> None:
    log.warning("%s: the feature store cannot keep new features; to keep them, %s", folder, _ADVICE)
