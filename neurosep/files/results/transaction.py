"""Files that appear together or not at all: the one way in which anything is written.

They are written under hidden names, by a run that holds the lock. A journal of them, written last,
is the point of no return, and whoever next holds the lock finishes the renaming. One file is the
*marker*. It is the first to go and the last to come, so it is only ever seen beside all the rest.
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
_PATIENCE_SECONDS = 2  # for a run that is just finishing


class Transaction:
    def __init__(self, folder: Path, marker: str) -> None:
        self.folder = folder
        self.marker = marker
        self._prefix = (
            f".neurosep-{zlib.crc32(os.fsencode(marker)):08x}"  # several may share a folder
        )
        self._journal = self.hidden("ready")
        self._lock = self.hidden("lock")

    def hidden(self, kind: str) -> Path:
        return self.folder / f"{self._prefix}.{kind}"

    def staged(self, name: str) -> Path:
        """Where to write a file that will get this name, which may be in a subfolder."""
        return self.folder / f"{self._prefix}-{name.replace('/', '%')}.partial"

    @property
    def is_idle(self) -> bool:
        return not (self._lock.exists() or self._journal.exists())

    @contextmanager
    def sole_use(self) -> Iterator[None]:
        """A second run waits here, and then finds the first one's result."""
        with _made(self.folder), self._locked():
            try:
                self.settle()
                yield
            finally:
                self.settle()

    def prepare(self, names: Sequence[str], obsolete: Iterable[str] = ()) -> None:
        """Put these staged files, and the marker, safely on the disk."""
        journal = self.staged(".journal")
        journal.write_text(json.dumps({"files": list(names), "obsolete": list(obsolete)}))
        for path in [*map(self.staged, [*names, self.marker]), journal]:
            with path.open("ab") as file:
                os.fsync(file.fileno())

    def commit(self) -> None:
        self.staged(".journal").replace(self._journal)

    def settle(self) -> None:
        """Finish what has been committed, and clear away what never will be."""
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
        if not self.staged(self.marker).exists():  # it comes last, so all is done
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
                # As on Lustre or NFS without a lock service. Then a file's being there is the lock.
                self._lock.unlink(missing_ok=True)
                stack.enter_context(self._acquired(SoftFileLock(self.hidden("held"))))
            try:
                yield
            finally:
                with suppress(OSError):  # Windows cannot, and FileLock then does
                    self._lock.unlink()

    @contextmanager
    def _acquired(self, lock: BaseFileLock) -> Iterator[None]:
        waits = 0
        while not lock.is_locked:
            if waits == 1:
                logging.getLogger("neurosep").warning(
                    "waiting for another run that writes %s; if there is none, delete %s",
                    *(self.folder / self.marker, lock.lock_file),
                )
            try:
                lock.acquire(timeout=_PATIENCE_SECONDS)
            except (Timeout, FileNotFoundError):  # a run that fails takes its empty folder away
                self.folder.mkdir(parents=True, exist_ok=True)
                waits += 1
        try:
            yield
        finally:
            lock.release()


def is_inside(name: str) -> bool:
    """Whether a name that a file gives stays within its folder."""
    return all(Path(part).name == part and part not in ("", "..") for part in name.split("/"))


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Make a folder, and take away again whatever part of it stays empty."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        with suppress(OSError):
            for path in new:
                path.rmdir()
