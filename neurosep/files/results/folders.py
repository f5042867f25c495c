"""Results that are whole, made from inputs that held still, and never made twice."""

import filecmp
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from neurosep.errors import InputError
from neurosep.files.inputs import InputWatch, about, listed, sha256
from neurosep.files.results.reports import REPORT, Report, differences, input_paths, read_report
from neurosep.files.results.transaction import Transaction


class Marker(NamedTuple):
    """The file that holds a result's report, and so vouches for the result's other files."""

    name: str
    read: Callable[[Path], Report | None]  # None if that file is not one of ours
    write: Callable[[Path, Report], None]


def _write_json(path: Path, report: Report) -> None:
    path.write_text(json.dumps(report, indent=2, allow_nan=False) + "\n")


_REPORT_JSON = Marker(REPORT, lambda path: read_report(path.parent), _write_json)


class ResultFolder:
    def __init__(
        self, files: Transaction, marker: Marker, recipe: Report, watch: InputWatch
    ) -> None:
        self.path = files.folder
        self.recipe = recipe
        self.existing = marker.read(self.path / marker.name)
        self.staged = files.staged
        self._files = files
        self._write_marker = marker.write
        self._watch = watch
        self._names: Sequence[str] = []

    def is_up_to_date(self) -> bool:
        if not (self.existing and self._has_recipe()) or self.existing.get("interrupted"):
            return False
        return self.is_unedited() and all((self.path / n).exists() for n in self.existing["files"])

    def is_unedited(self) -> bool:
        return not self._edited

    def claim(self, names: Sequence[str], overwrite: bool) -> None:
        """Refuse now, before any work, if these files cannot be written."""
        marker = self._files.marker
        ours = [marker, *self.existing["files"]] if self.existing else []
        for name in [marker, *names]:
            if name not in ours and os.path.lexists(self.path / name):
                or_damaged = ", or that is damaged" if name == marker else ""
                raise InputError(
                    f"there is a {name} that neurosep did not write{or_damaged}; "
                    "move it, or choose another -o"
                )
            if (parent := (self.path / name).parent).is_file():
                raise InputError(f"{parent.name} is a file, where a folder goes; choose another -o")
        for name in ours:
            _protect(input_paths(self.recipe), self.path / name)
        if self.existing and not (overwrite or (self._has_recipe() and self.is_unedited())):
            raise InputError(
                f"holds a result {self._change()}; add --overwrite, or choose another -o"
            )
        self._names = names

    def release(self, name: str) -> None:
        """A file that was claimed will not be written after all."""
        self._names = [each for each in self._names if each != name]

    def prepare(self, findings: Report) -> Report:
        """Write the report into the marker, and leave nothing to do but renaming."""
        self._watch.require_unchanged()
        staged = {name: self.staged(name) for name in self._names}
        report = self.recipe | findings
        report["files"] = {name: path.stat().st_size for name, path in staged.items()}
        report["sha256"] = {name: sha256(path) for name, path in staged.items()}
        self._write_marker(self.staged(self._files.marker), report)
        earlier = self.existing["files"] if self.existing else []
        obsolete = [name for name in earlier if name not in staged and name not in self._edited]
        self._files.prepare(self._names, obsolete)
        return report

    def _has_recipe(self) -> bool:
        return self.existing is not None and not differences(self.existing, self.recipe)

    def _change(self) -> str:
        if names := differences(self.existing or {}, self.recipe):
            return f"from other inputs or settings ({listed(names, 4)})"
        return f"that has been edited or damaged ({self._edited[0]})"

    @cached_property
    def _edited(self) -> list[str]:
        """Version 1.0 kept no hashes, and for a decoder's files no sizes either."""
        earlier = self.existing or {"files": {}}
        hashes = earlier.get("sha256", {})
        edited = []
        for name, size in earlier["files"].items():
            path = self.path / name
            if not path.exists():
                continue
            resized = size not in (None, path.stat().st_size)
            if resized or (name in hashes and sha256(path) != hashes[name]):
                edited.append(name)
        return edited


def commit_together(prepared: Sequence[ResultFolder]) -> None:
    for folder in prepared:
        folder._files.commit()
    for folder in prepared:
        folder._files.settle()


@contextmanager
def result_folder(
    path: Path, recipe: Report, marker: Marker | None = None
) -> Iterator[ResultFolder]:
    """Sole use of a folder or, with a `marker` of its own, of that result's files in it."""
    with about(path / marker.name if marker else path):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, where a folder is needed; choose another -o")
        marker = marker or _REPORT_JSON
        files = Transaction(path, marker.name)
        watch = InputWatch(input_paths(recipe))
        finished = ResultFolder(files, marker, recipe, watch)
        if finished.is_up_to_date() and files.is_idle:
            yield finished  # without writing, as the folder may have been made read-only
            return
        with files.sole_use(), watch.blame_changes():
            yield ResultFolder(files, marker, recipe, watch)


@dataclass
class ResultFile:
    staged: Path
    was_there: bool = False  # byte for byte


@contextmanager
def result_file(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[ResultFile]:
    """A hidden place to write one file, which takes the real name when the block ends."""
    inputs = list(inputs)
    with about(path):
        require_no_folder(path)
        _protect(inputs, path)
        files = Transaction(path.parent, path.name)
        watch = InputWatch(inputs)
        with files.sole_use(), watch.blame_changes():
            result = ResultFile(files.staged(path.name))
            yield result
            watch.require_unchanged()
            result.was_there = path.exists() and filecmp.cmp(result.staged, path, shallow=False)
            if result.was_there:
                return
            if path.exists() and not overwrite:
                raise InputError(
                    "exists with other contents; add --overwrite, or choose another -o"
                )
            files.prepare([])
            files.commit()


def require_no_folder(path: Path) -> None:
    with about(path):
        if path.is_dir() or path.name == "..":
            raise InputError("is a folder, but the output is a file; choose another -o")


def _protect(inputs: Iterable[Path], output: Path) -> None:
    for path in inputs:
        if output.exists() and output.samefile(path):
            raise InputError(f"the output would replace the input {path}; choose another -o")
