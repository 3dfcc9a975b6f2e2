"""The place of a run: held by one job, and never left with half a run.

Work in progress lies beside the run, in `.NAME.partial`. Whatever a kill leaves there, the next
job finishes or undoes.
"""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from erc_graph.errors import InputError
from erc_graph.files import flush, is_run, writing
from erc_graph.runs.folder import Run


class Destination:
    """A run folder that is to be written, while `held`."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.name, self.folder, self.overwrite = folder, folder.resolve(), overwrite
        self.work = self.folder.parent / f".{self.folder.name}.partial"
        self.checkpoints = self.work / "checkpoints"
        self._draft, self._previous = self.work / "draft", self.work / "previous"

    @contextmanager
    def held(self) -> Iterator[Destination]:
        """Keep other jobs out. The system frees the lock of a job that dies."""
        if self.folder == Path.cwd() or os.path.ismount(self.folder):
            raise InputError(f"{self.name}: cannot be replaced by a run; choose a folder inside it")
        created = [parent for parent in self.folder.parents if not parent.exists()]
        lock = FileLock(self.work / "lock")
        with ExitStack() as stack:
            with writing(self.name):
                try:
                    stack.enter_context(lock.acquire(blocking=False))
                except Timeout:
                    raise InputError(
                        f"{self.name}: another job is training there; wait or choose a new folder"
                    ) from None
                stack.callback(self._leave, lock, created)
                self._settle()
            self._check()
            yield self

    def publish(self, run: Run) -> None:
        """Put the run in place, and drop the checkpoints. Other files in a replaced run stay."""
        with writing(self.name):
            try:
                self._draft.mkdir()
                run.write(self._draft)
                for file in self._draft.iterdir():
                    flush(file)
                self._swap()
            finally:
                self._settle()

    def _swap(self) -> None:
        try:
            self._check()
        except InputError as error:  # something took the name while this run trained
            kept = self.folder.with_name(f"{self.folder.name}.{uuid.uuid4().hex[:8]}")
            raise InputError(f"{error}. This run is kept in {self._draft.rename(kept)}") from None
        if self.folder.exists():
            self.folder.rename(self._previous)
        else:
            self._previous.mkdir()
        self._draft.rename(self.folder)

    def _settle(self) -> None:
        """Undo a swap that stopped halfway, or tidy up after one that did not."""
        if self._previous.exists():
            if self.folder.exists() and not self._draft.exists():
                for entry in self._previous.iterdir():
                    if not os.path.lexists(self.folder / entry.name):
                        entry.rename(self.folder / entry.name)
                shutil.rmtree(self.checkpoints, ignore_errors=True)
                shutil.rmtree(self._previous)
            elif any(self._previous.iterdir()):
                self._previous.rename(self.folder)
            else:
                self._previous.rmdir()
        shutil.rmtree(self._draft, ignore_errors=True)
        for scratch in self.checkpoints.glob(".*"):
            scratch.unlink()

    def _check(self) -> None:
        """Refuse a place where a run would destroy something."""
        folder = self.folder
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            if not is_run(folder):
                raise InputError(f"{self.name}: exists and is not a run; choose a new folder")
            if not self.overwrite:
                raise InputError(
                    f"{self.name}: holds a run; choose a new folder or pass --overwrite"
                )

    def _leave(self, lock: FileLock, created: list[Path]) -> None:
        """Remove the folders that were made for this job, as far as they are empty."""
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()  # a network file system keeps an open file
        for folder in [self.checkpoints, self.work, *created]:
            with suppress(OSError):
                folder.rmdir()
