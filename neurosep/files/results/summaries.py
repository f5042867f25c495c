"""A batch's summary, which every run writes anew unless the user has edited it."""

import csv
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from neurosep.errors import InputError
from neurosep.files.inputs import about, sha256
from neurosep.files.results.transaction import Transaction
from neurosep.files.tables.writing import as_written, write_records

OUTCOME = ("id", "status", "error", "p_value")  # these first columns mark a summary as ours


def check_summary(path: Path, columns: Collection[str], overwrite: bool) -> None:
    """Find out now, and not in the morning, that it cannot be written."""
    files = Transaction(path.parent, path.name)
    with about(path), files.sole_use():
        _require_unedited(files, columns, overwrite)


def write_summary(
    path: Path, rows: Sequence[Mapping[str, object]], columns: Sequence[str], overwrite: bool
) -> None:
    files = Transaction(path.parent, path.name)
    with about(path), files.sole_use():
        _require_unedited(files, columns, overwrite)
        write_records(files.staged(path.name), rows, columns)
        record = files.hidden("sha256").name
        files.staged(record).write_text(sha256(files.staged(path.name)))
        files.prepare([record])
        files.commit()


def _require_unedited(files: Transaction, columns: Collection[str], overwrite: bool) -> None:
    path = files.folder / files.marker
    if not path.exists():
        return
    record = files.hidden("sha256")
    header = path.read_bytes().partition(b"\n")[0].decode(errors="replace")
    if record.exists():
        edited = sha256(path) != record.read_text(errors="replace")
    elif header.startswith(",".join(OUTCOME)):  # from version 1.0, so only new columns show
        known = {name.removesuffix("_input") for name in columns}
        names = map(as_written, next(csv.reader([header.strip()])))
        edited = any(name.removesuffix("_input") not in known for name in names)
    else:
        raise InputError("is not a summary that neurosep wrote; move it, or choose another -o")
    if edited and not overwrite:
        raise InputError("has been edited; move it to keep your changes, or add --overwrite")
