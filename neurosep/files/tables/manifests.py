"""Read manifests, which are tables with one row for each trial or job."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from neurosep.errors import InputError
from neurosep.files.inputs import about
from neurosep.files.tables.layouts import column_key
from neurosep.files.tables.numerals import NOT_AVAILABLE, decimal_marks, is_word, readings
from neurosep.files.tables.reading import read_cells

# These ordinary column names happen to resemble a flag's name, but are not misspellings.
_NOT_MISSES = {
    *("trial", "site", "source", "component", "speed", "preference", "offset"),
    *("separation", "separate", "operator", "system", "stream", "sem", "soloist"),
}


class Entry(NamedTuple):
    """An Entry holds one row of a manifest, with its line number."""

    line: int
    cells: dict[str, str]  # the filled cells of the known columns, by `column_key`
    carried: dict[str, str]  # the cells of all other columns, by their names as written

    @property
    def others(self) -> dict[str, str]:
        """Return the filled cells of `carried`, keyed by `column_key` as those of `cells` are."""
        filled = (x for x in self.carried.items() if x[1].lower() not in NOT_AVAILABLE)
        return {column_key(name): cell for name, cell in filled}

    def label(self, column: str) -> str:
        """Return the row's label in a column such as listener or session, which must be filled."""
        by_key = {column_key(name): cell for name, cell in self.carried.items()} | self.cells
        if column_key(column) not in by_key:
            raise InputError(f"There is no column {column!r}. The columns are {', '.join(by_key)}.")
        cell = by_key[column_key(column)]
        if cell.lower() in NOT_AVAILABLE:
            evidence = f" (the cell holds {cell!r})" if cell else ""
            raise InputError(f"The {column} is missing{evidence}. Fill in that cell.")
        return cell


def read_manifest(path: Path, required: Sequence[str], known: Collection[str]) -> list[Entry]:
    """Read a manifest's rows, skipping comments.

    Every row must fill the `required` columns. The `known` columns go into each entry's `cells`,
    and all other columns into its `carried`.
    """
    with about(path):
        table = read_cells(path, required=required, settings=known)
        names = table.layout.names
        keys = list(map(column_key, names))
        _check_names(names, keys, known)
        entries = []
        for line, row in table.rows():
            if row[0].startswith("#") and is_word(row[0]):
                continue
            columns = list(zip(keys, names, map(str.strip, row), strict=True))
            cells = {k: c for k, _, c in columns if k in known and c.lower() not in NOT_AVAILABLE}
            if absent := [key for key in required if key not in cells]:
                raise InputError(
                    f"Line {line} has no {absent[0]}. Fill in that cell, or delete the row."
                )
            carried = {name: cell for key, name, cell in columns if key and key not in known}
            entries.append(Entry(line, cells, carried))
        if not entries:
            raise InputError("The table has a header but no rows. Add the data below the header.")
        if all(column.type == "string" for column in table.columns):
            _settle_decimal_commas(entries)
        return entries


def _settle_decimal_commas(entries: list[Entry]) -> None:
    """Rewrite ambiguous numbers in place if the other cells use decimal commas.

    For example, in a table that contains 2,5 the cell 1,250 means 1.25, and 1.024 means 1024.
    """
    places = [(x.cells, key) for x in entries for key in x.cells if key not in ("id", "channels")]
    if decimal_marks([cells[key] for cells, key in places]) == {","}:
        for cells, key in places:
            values = readings(cells[key])
            if len(set(values.values())) > 1:
                cells[key] = str(values[","])


def near_miss(key: str, known: Collection[str]) -> str | None:
    """Return the known column that the key seems to be a misspelling of, or None."""
    if key in known or key in _NOT_MISSES:
        return None
    return next(iter(get_close_matches(key, known, n=1, cutoff=0.8)), None)


def _check_names(names: list[str], keys: list[str], known: Collection[str]) -> None:
    for name, key in zip(names, keys, strict=True):
        if key and keys.count(key) > 1:
            raise InputError(f"Two columns are called {name!r}. Rename one of them.")
        if close := near_miss(key, known):
            raise InputError(
                f"The column {name!r} looks like a misspelling of {close!r}. Correct the spelling, "
                "or give the column a name that does not resemble a flag's."
            )
