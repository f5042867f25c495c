"""A list that moves to the disk as it grows, so that memory does not grow with it."""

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
    """The file has no name and goes with this object, so only what was put in is ever unpickled."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._starts: list[int] = []
        self._seeking = threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        for item in items:
            self.append(item)

    def append(self, item: Item) -> None:
        with self._seeking:
            try:
                self._starts.append(self._file.seek(0, io.SEEK_END))
                pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError as error:
                raise FileError(
                    f"the temporary folder: {error.strerror}; free some space, or set TMPDIR"
                ) from None

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        with self._seeking:
            self._file.seek(self._starts[index])
            return pickle.load(self._file)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries again to write what did not fit
        file.close()
