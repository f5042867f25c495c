"""Name, check and hash input files, and put a file's name in the errors that it causes."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from neurosep.errors import InputError

_LARGE_BYTES = 2**27  # A smaller file is quick to hash again, so its hash is not cached.


class InputFile(NamedTuple):
    """An InputFile names a file, or an array or sheet inside one, and is written `file::path`."""

    path: Path
    member: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Split text of the form `file` or `file::path` into the file and the path inside it."""
        path, _, member = text.partition("::")
        return cls(Path(path), member.strip("/"))

    def seen_from(self, folder: Path) -> str:
        """Spell the file relative to a folder, with forward slashes on every system."""
        # The file itself is not resolved: in a DataLad set it is a link, whose name matters.
        relative = os.path.relpath(self.path.parent.resolve() / self.path.name, folder.resolve())
        return str(self._replace(path=Path(relative))).replace(os.sep, "/")

    def __str__(self) -> str:
        return f"{self.path}::{self.member}" if self.member else str(self.path)


class FileError(InputError):
    """A FileError is an InputError whose message already names the file at fault."""


@contextmanager
def about(name: object) -> Iterator[None]:
    """Put a file's name in front of any InputError or OSError that the block raises.

    The error is raised again as a FileError. An error that is already a FileError is left as it is.
    """
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        if not name:  # An array in memory has no name.
            raise
        raise FileError(f"{name}: ", error.message) from error
    except OSError as error:
        raise FileError(
            f"{name}: The operating system reported an error ({error.strerror or error})."
        ) from None


@contextmanager
def at_line(manifest: Path, line: int) -> Iterator[None]:
    """Put a manifest's name and a line number in front of any InputError that the block raises.

    Unlike `about`, this adds its prefix even if the message already names a file.
    """
    try:
        yield
    except InputError as error:
        raise FileError(f"{manifest}, line {line}: ", error.message) from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn the errors of another library's parser into an InputError about a damaged file.

    A parser may raise any exception at all on a damaged file. `kind` completes the words "cannot be
    read as", as in "a spreadsheet".
    """
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"The file cannot be read as {kind} ({detail}). Check whether the file is damaged."
        ) from None


def listed(names: Sequence[str], most: int = 40) -> str:
    """Join names with commas for a message, showing an ellipsis after the first `most`."""
    return ", ".join([*names[:most], "…"] if len(names) > most else names)


def require_file(path: Path) -> None:
    """Raise FileError unless the path is a regular file whose content is present and not empty."""
    with about(path):
        if _is_placeholder(path):
            raise InputError(
                "The path is only a placeholder for a file that is not here. If it belongs to a "
                "DataLad data set, fetch the file with `datalad get`."
            )
        if not path.exists():
            raise InputError("There is no such file. Check the path.")
        if not path.is_file():
            raise InputError("The path is a folder or a pipe. Give a file instead.")
        if not path.stat().st_size:
            raise InputError("The file is empty. Check that it was copied completely.")


def is_hdf5(path: Path) -> bool:
    """Return whether the file has the HDF5 signature, at its start or after a user block."""
    with path.open("rb") as file:
        start = file.read(4100)
    return any(start.startswith(b"\x89HDF", place) for place in (0, 512, 1024, 2048, 4096))


def describe(source: InputFile) -> dict[str, str]:
    """Return an input's entry in a report, with its path, its SHA-256 hash and any member.

    The hash of an HDF5 file also covers the files that it links to.
    """
    require_file(source.path)
    with about(source.path):
        linked = _remember_if_large(_find_linked, source.path)
        digests = [_remember_if_large(sha256, path) for path in (source.path, *linked)]
    digest = hashlib.sha256(" ".join(digests).encode()).hexdigest() if linked else digests[0]
    entry = {"path": str(source.path), "sha256": digest}
    return entry | ({"member": source.member} if source.member else {})


def sha256(path: Path) -> str:
    """Return the SHA-256 hash of the file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class InputWatch:
    """An InputWatch detects input files that change while they are in use.

    A result that was computed from parts of two versions of a file would be meaningless.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self._versions = {path: _version(path) for path in paths}

    def require_unchanged(self) -> None:
        """Raise FileError if any of the files has changed since the watch began."""
        for path, version in self._versions.items():
            if _version(path) != version:
                raise FileError(
                    f"{path}: The file changed during the run, so no results were kept. Run the "
                    "command again."
                )

    @contextmanager
    def blame_changes(self) -> Iterator[None]:
        """Report a changed input in place of the block's own error, if the block fails."""
        try:
            yield
        except Exception:
            self.require_unchanged()
            raise


def _is_placeholder(path: Path) -> bool:
    """Return whether the path is a git-annex or Git LFS placeholder for missing content.

    git-annex leaves a broken link or, on file systems without links, a line of text.
    """
    if path.is_symlink() and not path.exists():
        return True
    is_small = path.is_file() and path.stat().st_size < 1024
    return is_small and path.read_bytes().startswith(
        (b"/annex/objects/", b"version https://git-lfs")
    )


def _remember_if_large(work: Callable[[Path], Any], path: Path) -> Any:
    """Return `work(path)`, and cache the result if the file is large.

    A study may name hundreds of arrays in one data set of several gigabytes.
    """
    status = path.stat()
    if status.st_size <= _LARGE_BYTES:
        return work(path)
    return _remember(work, path, (_version(path), status.st_ctime_ns))


@lru_cache
def _remember(work: Callable[[Path], Any], path: Path, version: object) -> Any:
    return work(path)


def _find_linked(path: Path) -> list[Path]:
    if path.suffix.lower() in (".mat", ".set") or not is_hdf5(path):  # MATLAB makes no links.
        return []
    from neurosep.files.arrays.hdf5 import find_linked_files

    return find_linked_files(path)


def _version(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
