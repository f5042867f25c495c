"""Unpack gzipped files into the temporary folder, for libraries that need a path to read."""

import gzip
import shutil
import tempfile
from functools import lru_cache
from multiprocessing.util import Finalize
from pathlib import Path

from neurosep import limits
from neurosep.files.inputs import FileError, parsing

_BLOCK_BYTES = 2**24


class Unpacked:
    """An Unpacked object gives the `path` at which a file's uncompressed content can be read.

    If that path is a temporary copy, the copy is deleted when the object is.
    """

    def __init__(self, path: Path) -> None:
        self.path = path


def plain_name(path: Path) -> Path:
    """Return the path without a final `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def unpacked(path: Path) -> Unpacked:
    """Unpack a `.gz` file into a temporary copy, or return any other file's path as it is.

    Keep the returned object for as long as its `path` is in use.
    """
    if plain_name(path) == path:
        return Unpacked(path)
    status = path.stat()
    return _unpack(path.absolute(), (status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=2)  # The next trial is likely to be in the same recording.
def _unpack(path: Path, version: object) -> Unpacked:
    copy = Unpacked(Path(tempfile.mkdtemp(prefix="neurosep-"), plain_name(path).name))
    # A batch's worker processes run `Finalize` as they exit, but not `weakref.finalize`.
    Finalize(copy, shutil.rmtree, (copy.path.parent, True), exitpriority=0)
    with parsing("a gzip file"), gzip.open(path) as packed, copy.path.open("wb", 0) as plain:
        while block := packed.read(_BLOCK_BYTES):
            limits.check("MB unpacked from a .gz file", packed.tell() / 1e6)
            try:
                while block:
                    block = block[plain.write(block) :]
            except OSError as error:
                raise FileError(
                    f"The temporary folder cannot be written to ({error.strerror}). Free some "
                    "space, or set TMPDIR to another folder."
                ) from None
    return copy
