"""Write results safely, so that each is complete and matches its inputs.

A result is discarded if an input changes during the run, and a result that is up to date is not
computed again.
"""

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
    """A Marker is the file that holds a result's report, and shows that the result is complete."""

    name: str
    read: Callable[[Path], Report | None]  # It returns None if neurosep did not write the file.
    write: Callable[[Path, Report], None]


def _write_json(path: Path, report: Report) -> None:
    path.write_text(json.dumps(report, indent=2, allow_nan=False) + "\n")


_REPORT_JSON = Marker(REPORT, lambda path: read_report(path.parent), _write_json)


class ResultFolder:
    """A ResultFolder compares an existing result with a recipe, and stages the new result.

    Call `claim` with the files' names, write each file to `staged(name)`, and then call `prepare`
    and `commit_together`.
    """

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
        """Say whether the folder has a complete and unedited result of the same recipe."""
        if not (self.existing and self._has_recipe()) or self.existing.get("interrupted"):
            return False
        return self.is_unedited() and all((self.path / n).exists() for n in self.existing["files"])

    def is_unedited(self) -> bool:
        """Say whether the existing result's remaining files match their sizes and hashes."""
        return not self._edited

    def claim(self, names: Sequence[str], overwrite: bool) -> None:
        """Reserve these files' names before any work, or raise InputError if they are not free."""
        marker = self._files.marker
        ours = [marker, *self.existing["files"]] if self.existing else []
        for name in [marker, *names]:
            if name not in ours and os.path.lexists(self.path / name):
                or_damaged = ", or that is damaged" if name == marker else ""
                raise InputError(
                    f"The folder has a file {name} that neurosep did not write{or_damaged}. Move "
                    "it, or choose another output with -o."
                )
            if (parent := (self.path / name).parent).is_file():
                raise InputError(
                    f"The result needs a folder named {parent.name}, but a file has that name. "
                    "Choose another output with -o."
                )
        for name in ours:
            _protect(input_paths(self.recipe), self.path / name)
        if self.existing and not (overwrite or (self._has_recipe() and self.is_unedited())):
            raise InputError(
                f"There is already a result {self._change()}. Add --overwrite to replace it, or "
                "choose another output with -o."
            )
        self._names = names

    def release(self, name: str) -> None:
        """Give up the claim to a file that will not be written after all."""
        self._names = [each for each in self._names if each != name]

    def prepare(self, findings: Report) -> Report:
        """Stage the report with these findings and return it, so that only renaming is left."""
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
        """Return the names of the existing result's files whose size or hash has changed.

        Version 1.0 stored no hashes, and for a decoder's files it stored no sizes either.
        """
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
    """Commit all of these prepared results, and only then give their files their final names."""
    for folder in prepared:
        folder._files.commit()
    for folder in prepared:
        folder._files.settle()


@contextmanager
def result_folder(
    path: Path, recipe: Report, marker: Marker | None = None
) -> Iterator[ResultFolder]:
    """Lock a result's folder for the length of the block, and yield a ResultFolder for it.

    With a `marker`, only that result's files are locked, so several results can share a folder.
    """
    with about(path / marker.name if marker else path):
        if path.exists() and not path.is_dir():
            raise InputError(
                f"The output must be a folder, but {path} is a file. Choose another with -o."
            )
        marker = marker or _REPORT_JSON
        files = Transaction(path, marker.name)
        watch = InputWatch(input_paths(recipe))
        finished = ResultFolder(files, marker, recipe, watch)
        if finished.is_up_to_date() and files.is_idle:
            yield finished  # No lock is written, as the folder may have been made read-only.
            return
        with files.sole_use(), watch.blame_changes():
            yield ResultFolder(files, marker, recipe, watch)


@dataclass
class ResultFile:
    """A ResultFile gives the hidden path to which a single output file is first written."""

    staged: Path
    was_there: bool = False  # whether an identical file already existed


@contextmanager
def result_file(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[ResultFile]:
    """Yield a hidden place to write one file, which gets its real name when the block ends."""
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
                    "The file already exists with other contents. Add --overwrite to replace it, "
                    "or choose another name with -o."
                )
            files.prepare([])
            files.commit()


def require_no_folder(path: Path) -> None:
    """Raise InputError if the path for an output file is that of a folder."""
    with about(path):
        if path.is_dir() or path.name == "..":
            raise InputError(
                "This is a folder, but the output is a file. Give a file's name with -o."
            )


def _protect(inputs: Iterable[Path], output: Path) -> None:
    for path in inputs:
        if output.exists() and output.samefile(path):
            raise InputError(f"The output would replace the input {path}. Choose another with -o.")
