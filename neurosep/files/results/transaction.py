"""Write a set of files so that they appear together or not at all.

Every result is written in this way. A run takes a lock, and writes the files under hidden names. It
then writes a journal that lists them, which commits the result. If the run is killed after that,
the next run to take the lock finishes the renaming.

One of the files is the *marker*. The old marker is deleted first and the new one is renamed last,
so a marker is only ever seen together with all the other files.
"""

import errno
import json
import logging
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
_PATIENCE_SECONDS = 2  # Wait this long without a warning, as another run may be finishing.


class Transaction:
    """A Transaction stages, commits and renames the files of one result in a folder."""

    def __init__(self, folder: Path, marker: str) -> None:
        self.folder = folder
        self.marker = marker
        # The prefix depends on the marker, as several results may share a folder.
        self._prefix = f".neurosep-{zlib.crc32(os.fsencode(marker)):08x}"
        self._journal = self.hidden("ready")
        self._lock = self.hidden("lock")

    def hidden(self, kind: str) -> Path:
        """Return the path of one of the transaction's own hidden files, such as its "lock"."""
        return self.folder / f"{self._prefix}.{kind}"

    def staged(self, name: str) -> Path:
        """Return the hidden path to write a file to. Its final name may be in a subfolder."""
        return self.folder / f"{self._prefix}-{name.replace('/', '%')}.partial"

    @property
    def is_idle(self) -> bool:
        """Say whether the folder has no lock file and no unfinished commit for this result."""
        return not (self._lock.exists() or self._journal.exists())

    @contextmanager
    def sole_use(self) -> Iterator[None]:
        """Hold the lock for the length of the block, and settle the folder before and after.

        A second run waits here, and then finds the first run's result.
        """
        with _made(self.folder), self._locked():
            try:
                self.settle()
                yield
            finally:
                self.settle()

    def prepare(self, names: Sequence[str], obsolete: Iterable[str] = ()) -> None:
        """Stage the journal, and flush it, these staged files and the marker to the disk.

        `obsolete` names the files of an earlier result that are to be deleted.
        """
        journal = self.staged(".journal")
        journal.write_text(json.dumps({"files": list(names), "obsolete": list(obsolete)}))
        for path in [*map(self.staged, [*names, self.marker]), journal]:
            with path.open("ab") as file:
                os.fsync(file.fileno())

    def commit(self) -> None:
        """Put the journal in place, after which the next `settle` completes the result."""
        self.staged(".journal").replace(self._journal)

    def settle(self) -> None:
        """Rename the files that were committed, and delete any staged files that were not."""
        if self._journal.exists():
            self._finish()
            self._journal.unlink()
        for leftover in self.folder.glob(self.staged("*").name):
            leftover.unlink()

    def _finish(self) -> None:
        try:
            journal = json.loads(self._journal.read_bytes())
            names = list(filter(is_inside, journal["files"]))
            obsolete = list(filter(is_inside, journal["obsolete"]))
        except (ValueError, KeyError, TypeError):
            return
        if not self.staged(self.marker).exists():  # The marker is renamed last, so all is done.
            return
        if names or obsolete:
            (self.folder / self.marker).unlink(missing_ok=True)
        for name in obsolete:
            (self.folder / name).unlink(missing_ok=True)
        for name in [*names, self.marker]:
            (self.folder / name).parent.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                self.staged(name).replace(self.folder / name)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(self._acquired(FileLock(self._lock)))
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                # Lustre or NFS may have no lock service. A file's existence then acts as the lock.
                self._lock.unlink(missing_ok=True)
                stack.enter_context(self._acquired(SoftFileLock(self.hidden("held"))))
            try:
                yield
            finally:
                with suppress(OSError):  # Windows refuses, and FileLock deletes it later.
                    self._lock.unlink()

    @contextmanager
    def _acquired(self, lock: BaseFileLock) -> Iterator[None]:
        waits = 0
        while not lock.is_locked:
            if waits == 1:
                logging.getLogger("neurosep").warning(
                    "This run is waiting for another run that writes %s. "
                    "If there is no other run, delete %s.",
                    *(self.folder / self.marker, lock.lock_file),
                )
            try:
                lock.acquire(timeout=_PATIENCE_SECONDS)
            except (Timeout, FileNotFoundError):  # A run that fails removes its empty folder.
                self.folder.mkdir(parents=True, exist_ok=True)
                waits += 1
        try:
            yield
        finally:
            lock.release()


def is_inside(name: str) -> bool:
    """Say whether a relative path from a report or a journal stays within its folder."""
    return all(Path(part).name == part and part not in ("", "..") for part in name.split("/"))


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and afterwards remove the new ones that are still empty."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        with suppress(OSError):
            for path in new:
                path.rmdir()
