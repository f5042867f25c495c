"""A list that lives on the disk, so that memory does not grow with it."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from neurosep.files.inputs import about

Item = TypeVar("Item")


class Spool(Sequence[Item]):
    """The file has no name and goes with this object, so only what was put in is ever unpickled."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._starts: list[int] = []
        self._reading = threading.Lock()
        with about("the temporary folder"):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        for item in items:
            self.append(item)

    def append(self, item: Item) -> None:
        with self._reading, about("the temporary folder"):
            self._starts.append(self._file.seek(0, 2))
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        with self._reading:
            self._file.seek(self._starts[index])
            return pickle.load(self._file)
