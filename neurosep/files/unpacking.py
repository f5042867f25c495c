"""Gzipped files, which are unpacked into the temporary folder for libraries that need a path."""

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
    """A file's content at `path`. A temporary copy lasts for as long as this object does."""

    def __init__(self, path: Path) -> None:
        self.path = path


def plain_name(path: Path) -> Path:
    """Return the path without a final `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def unpacked(path: Path) -> Unpacked:
    if plain_name(path) == path:
        return Unpacked(path)
    status = path.stat()
    return _unpack(path.absolute(), (status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=2)  # The next trial is likely to be in the same recording.
def _unpack(path: Path, version: object) -> Unpacked:
    copy = Unpacked(Path(tempfile.mkdtemp(prefix="neurosep-"), plain_name(path).name))
    # A batch's workers run these finalisers as they exit, but not those of `weakref`.
    Finalize(copy, shutil.rmtree, (copy.path.parent, True), exitpriority=0)
    with parsing("a gzip file"), gzip.open(path) as packed, copy.path.open("wb", 0) as plain:
        while block := packed.read(_BLOCK_BYTES):
            limits.check("MB unpacked from a .gz file", packed.tell() / 1e6)
            try:
                while block:
                    block = block[plain.write(block) :]
            except OSError as error:
                raise FileError(
                    f"the temporary folder: {error.strerror}; free some space, or set TMPDIR"
                ) from None
    return copy
