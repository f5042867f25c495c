"""Keep a growing list in a temporary file, so that memory use does not grow with the list."""

import io
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import IO, Any, TypeVar

from neurosep.files.inputs import FileError

Item = TypeVar("Item")
_MEMORY_BYTES = 2**22


class Spool(Sequence[Item]):
    """A Spool is an append-only list whose items move to a temporary file once they fill 4 MB.

    The file has no name and is deleted with the Spool, so only the items that were appended are
    ever unpickled.
    """

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._starts: list[int] = []
        self._seeking = threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        for item in items:
            self.append(item)

    def append(self, item: Item) -> None:
        """Add an item at the end, or raise FileError if the temporary folder cannot hold it."""
        with self._seeking:
            try:
                self._starts.append(self._file.seek(0, io.SEEK_END))
                pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError as error:
                raise FileError(
                    f"The temporary folder cannot be written to ({error.strerror}). Free some "
                    "space, or set TMPDIR to another folder."
                ) from None

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        with self._seeking:
            self._file.seek(self._starts[index])
            return pickle.load(self._file)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # Closing the file tries again to write data that did not fit.
        file.close()
