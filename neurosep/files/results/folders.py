"""Outputs that appear whole or not at all, and that are never made twice.

A folder's files are written under hidden names. Its report, also hidden, is written last and is
the point of no return: whoever next holds the folder's lock finishes the renaming. `report.json`
is thus only ever seen beside all the files that it lists.
"""

import filecmp
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from neurosep import __version__
from neurosep.errors import InputError
from neurosep.files.inputs import about

Report = dict[str, Any]

REPORT_FORMAT = 1
_REPORT, _READY, _LOCK = "report.json", ".neurosep-report.ready", ".neurosep-lock"


def recipe(command: str, inputs: dict[str, dict[str, str]], settings: dict[str, Any]) -> Report:
    """The start of a report: all that decides the result."""
    head = {"format": REPORT_FORMAT, "tool": "neurosep", "version": __version__, "command": command}
    return head | {"inputs": inputs, "settings": json.loads(json.dumps(settings))}


def input_paths(recipe: Report) -> list[Path]:
    return [Path(entry["path"]) for entry in recipe["inputs"].values()]


def differences(a: Report, b: Report) -> list[str]:
    """What two recipes differ in, by name. Inputs count by their contents, wherever they lie."""

    def essence(report: Report) -> list[dict[str, Any]]:
        inputs = {role: entry | {"path": ""} for role, entry in report.get("inputs", {}).items()}
        head = {key: report.get(key) for key in ("command", "version")}
        return [head, inputs, report.get("settings", {})]

    parts = zip(essence(a), essence(b), strict=True)
    return [name for x, y in parts for name in x | y if x.get(name) != y.get(name)]


def describe_change(earlier: Report, recipe: Report) -> str:
    names = differences(earlier, recipe)
    listed = ", ".join(names[:4]) + ", …" * (len(names) > 4)
    return f"from other inputs or settings ({listed})" if names else "that has been edited"


def read_report(folder: Path) -> Report | None:
    """The folder's report, if it has one of ours."""
    return _read(folder / _REPORT)


class ResultFolder:
    def __init__(self, path: Path, recipe: Report) -> None:
        self.path, self.recipe = path, recipe
        self.existing = read_report(path)

    def is_up_to_date(self) -> bool:
        return self._has_recipe() and all(size == now for size, now in self._sizes())

    def is_unedited(self) -> bool:
        return all(now in (size, None) for size, now in self._sizes())

    def claim(self, names: Sequence[str], overwrite: bool) -> None:
        """Refuse now, before any work, if these files cannot be written."""
        ours = [_REPORT, *self.existing["files"]] if self.existing else []
        for name in [*names, _REPORT]:
            if name not in ours and os.path.lexists(self.path / name):
                raise InputError(f"holds a {name} that neurosep did not write; choose another -o")
            if (parent := (self.path / name).parent).is_file():
                raise InputError(
                    f"holds a file {parent.name}, where a folder goes; choose another -o"
                )
        inputs = input_paths(self.recipe)
        for name in ours:
            _protect(inputs, self.path / name)
        if self.existing and not (overwrite or (self._has_recipe() and self.is_unedited())):
            raise InputError(
                f"holds a result {describe_change(self.existing, self.recipe)}; "
                "add --overwrite, or choose another -o"
            )
        self.names = names

    def staged(self, name: str) -> Path:
        return _staged(self.path, name)

    def commit(self, findings: Report) -> Report:
        sizes = {name: _synced_size(self.staged(name)) for name in self.names}
        report = self.recipe | findings | {"files": sizes}
        self.staged(_REPORT).write_text(json.dumps(report, indent=2, allow_nan=False) + "\n")
        _synced_size(self.staged(_REPORT))
        self.staged(_REPORT).replace(self.path / _READY)
        _settle(self.path)
        return report

    def _has_recipe(self) -> bool:
        return self.existing is not None and not differences(self.existing, self.recipe)

    def _sizes(self) -> Iterator[tuple[int, int | None]]:
        for name, size in (self.existing or {})["files"].items():
            yield size, (self.path / name).stat().st_size if (self.path / name).exists() else None


@contextmanager
def result_folder(path: Path, recipe: Report) -> Iterator[ResultFolder]:
    """Sole use of a folder. A second run waits here, and then finds the first one's result."""
    with about(path):
        if path.exists() and not path.is_dir():
            raise InputError("is a file, but the output is a folder; choose another -o")
        finished = ResultFolder(path, recipe)
        if finished.is_up_to_date() and not (path / _LOCK).exists():
            yield finished  # without writing, as the folder may have been made read-only
            return
        with _made(path), FileLock(path / _LOCK):
            try:
                _settle(path)
                yield ResultFolder(path, recipe)
            finally:
                _settle(path)
                with suppress(OSError):  # Windows cannot, and FileLock then does
                    (path / _LOCK).unlink()


@dataclass
class ResultFile:
    staged: Path
    was_there: bool = False  # byte for byte


@contextmanager
def result_file(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[ResultFile]:
    """A hidden place to write one file, which takes the real name when the block ends."""
    with about(path), _made(path.parent):
        if path.is_dir():
            raise InputError("is a folder, but the output is a file; choose another -o")
        _protect(inputs, path)
        result = ResultFile(path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial"))
        try:
            result.staged.touch()
            yield result
            result.was_there = path.exists() and filecmp.cmp(result.staged, path, shallow=False)
            if path.exists() and not (overwrite or result.was_there):
                raise InputError(
                    "exists with other contents; add --overwrite, or choose another -o"
                )
            if not result.was_there:
                _synced_size(result.staged)
                result.staged.replace(path)
        finally:
            result.staged.unlink(missing_ok=True)


def _protect(inputs: Iterable[Path], output: Path) -> None:
    for path in inputs:
        if output.exists() and output.samefile(path):
            raise InputError(f"the output would replace the input {path}; choose another -o")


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


def _settle(folder: Path) -> None:
    """Finish a commit that has begun, and clear away what will never be committed."""
    if ready := _read(folder / _READY):
        outgoing = _staged(folder, "outgoing")
        with suppress(FileNotFoundError):
            (folder / _REPORT).replace(outgoing)
        for name in (_read(outgoing) or ready)["files"].keys() - ready["files"].keys():
            (folder / name).unlink(missing_ok=True)
        for name in ready["files"]:
            (folder / name).parent.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                _staged(folder, name).replace(folder / name)
        (folder / _READY).replace(folder / _REPORT)
    for leftover in folder.glob(_staged(folder, "*").name):
        leftover.unlink()


def _read(path: Path) -> Report | None:
    try:
        report = json.loads(path.read_bytes())
        in_folder = all(map(_is_inside, dict(report["files"])))
        ours = in_folder and report["tool"] == "neurosep"
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None
    return report if ours else None


def _is_inside(name: str) -> bool:
    return all(Path(part).name == part and part not in ("", "..") for part in name.split("/"))


def _staged(folder: Path, name: str) -> Path:
    return folder / f".neurosep-{name.replace('/', '%')}.partial"


def _synced_size(path: Path) -> int:
    with path.open("ab") as file:
        os.fsync(file.fileno())
    return path.stat().st_size
