"""Naming an input, checking that it is there, and blaming it for what goes wrong."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from neurosep.errors import InputError

_LARGE_BYTES = 2**27  # a smaller file is hashed again in no time


class InputFile(NamedTuple):
    """A file, or an array inside one, written `file::path`."""

    path: Path
    member: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        path, _, member = text.partition("::")
        return cls(Path(path), member.strip("/"))

    def __str__(self) -> str:
        return f"{self.path}::{self.member}" if self.member else str(self.path)


class FileError(InputError):
    """An error whose message already names its file."""


@contextmanager
def about(name: object) -> Iterator[None]:
    """Put a file's name in front of any complaint, ours or the operating system's."""
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        if not name:  # as for an array
            raise
        raise FileError(f"{name}: ", error.message) from error
    except OSError as error:
        raise FileError(f"{name}: {error.strerror or error}") from None


@contextmanager
def at_line(manifest: Path, line: int) -> Iterator[None]:
    """Say which row a complaint is about, even if it already names a file."""
    try:
        yield
    except InputError as error:
        raise FileError(f"{manifest}, line {line}: ", error.message) from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around another library's parser, which may raise anything at all on a damaged file."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"cannot be read as {kind}; is it damaged? ({detail})") from None


def listed(names: Sequence[str], most: int = 40) -> str:
    """For a message."""
    return ", ".join([*names[:most], "…"] if len(names) > most else names)


def require_file(path: Path) -> None:
    with about(path):
        if _is_placeholder(path):
            raise InputError(
                "only stands in for a file that is not here; if it is in a DataLad data set, "
                "fetch it with `datalad get`"
            )
        if not path.exists():
            raise InputError("no such file; check the path")
        if not path.is_file():
            raise InputError("is a folder or a pipe; give a file")
        if not path.stat().st_size:
            raise InputError("the file is empty")


def is_hdf5(path: Path) -> bool:
    """By its signature, which a block of the user's own may precede."""
    with path.open("rb") as file:
        start = file.read(4100)
    return any(start.startswith(b"\x89HDF", place) for place in (0, 512, 1024, 2048, 4096))


def describe(source: InputFile) -> dict[str, str]:
    """An input's entry in a report. An HDF5 file's hash covers the files that it points to."""
    require_file(source.path)
    with about(source.path):
        linked = _remember_if_large(_find_linked, source.path)
        digests = [_remember_if_large(sha256, path) for path in (source.path, *linked)]
    digest = hashlib.sha256(" ".join(digests).encode()).hexdigest() if linked else digests[0]
    entry = {"path": str(source.path), "sha256": digest}
    return entry | ({"member": source.member} if source.member else {})


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class InputWatch:
    """Notices an input that changes while it is in use, as parts of two versions make nonsense."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._versions = {path: _version(path) for path in paths}

    def require_unchanged(self) -> None:
        for path, version in self._versions.items():
            if _version(path) != version:
                raise FileError(
                    f"{path}: changed during the run, so nothing was kept; run it again"
                )

    @contextmanager
    def blame_changes(self) -> Iterator[None]:
        """If the block fails and an input has changed, report the change instead."""
        try:
            yield
        except Exception:
            self.require_unchanged()
            raise


def _is_placeholder(path: Path) -> bool:
    """git-annex leaves a link to nothing or, where there are no links, a line of text."""
    if path.is_symlink() and not path.exists():
        return True
    is_small = path.is_file() and path.stat().st_size < 1024
    return is_small and path.read_bytes().startswith(
        (b"/annex/objects/", b"version https://git-lfs")
    )


def _remember_if_large(work: Callable[[Path], Any], path: Path) -> Any:
    """A study may name hundreds of arrays in one data set of several gigabytes."""
    status = path.stat()
    if status.st_size <= _LARGE_BYTES:
        return work(path)
    return _remember(work, path, (_version(path), status.st_ctime_ns))


@lru_cache
def _remember(work: Callable[[Path], Any], path: Path, version: object) -> Any:
    return work(path)


def _find_linked(path: Path) -> list[Path]:
    if path.suffix.lower() in (".mat", ".set") or not is_hdf5(path):  # MATLAB makes no links
        return []
    from neurosep.files.arrays.hdf5 import find_linked_files

    return find_linked_files(path)


def _version(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
