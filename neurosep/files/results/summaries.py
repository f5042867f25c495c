"""Write a batch's summary, which every run replaces unless the user has edited it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from neurosep.errors import InputError
from neurosep.files.inputs import about, sha256
from neurosep.files.results.transaction import Transaction
from neurosep.files.tables.writing import write_records

OUTCOME = ("id", "status", "error", "p_value")  # a summary's first columns


def check_summary(path: Path, overwrite: bool) -> None:
    """Raise InputError if the summary cannot be written, before a long batch has been run."""
    files = Transaction(path.parent, path.name)
    with about(path), files.sole_use():
        _require_unedited(files, overwrite)


def write_summary(
    path: Path, rows: Sequence[Mapping[str, object]], columns: Sequence[str], overwrite: bool
) -> None:
    """Write the summary as CSV, with a hidden hash by which a later run can detect edits."""
    files = Transaction(path.parent, path.name)
    with about(path), files.sole_use():
        _require_unedited(files, overwrite)
        write_records(files.staged(path.name), rows, columns)
        record = files.hidden("sha256").name
        files.staged(record).write_text(sha256(files.staged(path.name)))
        files.prepare([record])
        files.commit()


def _require_unedited(files: Transaction, overwrite: bool) -> None:
    path = files.folder / files.marker
    if not path.exists():
        return
    record = files.hidden("sha256")
    if record.exists():
        if sha256(path).encode() != record.read_bytes() and not overwrite:
            raise InputError(
                "The summary has been edited. Move it to keep your changes, or add --overwrite "
                "to replace it."
            )
    elif not _starts_like_a_summary(path):
        raise InputError(
            "This file is not a summary that neurosep wrote. Move it, or choose another folder "
            "with -o."
        )
    elif not overwrite:  # The hash is lost when a folder is copied without its hidden files.
        raise InputError(
            "The summary may have been edited. Move it to keep any changes, or add --overwrite "
            "to replace it."
        )


def _starts_like_a_summary(path: Path) -> bool:
    start = ",".join(OUTCOME).encode()
    with path.open("rb") as file:
        return file.read(len(start)) == start
