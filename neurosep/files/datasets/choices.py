"""Apply the user's choices of which events in a data set are trials, and of their sounds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from string import Formatter
from typing import NamedTuple

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, listed, require_file
from neurosep.files.tables.layouts import column_key
from neurosep.study.labels import label_key

Row = dict[str, str]  # an event's cells, keyed by the columns' names in lower case
_MOST_VALUES = 12  # A message lists at most this many values of one column.


class Choices(NamedTuple):
    """Choices hold the values of the flags --where, --stimulus and --ignored."""

    where: Sequence[tuple[str, str]] = ()  # columns and their values
    stimulus: str | None = None  # a pattern for a path, such as stimuli/{trial_type}.wav
    ignored: str | None = None

    def select(self, row: Row) -> bool:
        """Say whether the row has one of the wanted values in each of the named columns."""
        has_value: dict[str, bool] = {}
        for column, value in self.where:
            key = column_key(column)
            has_value[key] = has_value.get(key) or _is_match(row.get(key, ""), value)
        return all(has_value.values())

    def names_any(self, row: Row) -> bool:
        """Say whether --where names one of the row's columns."""
        return any(column_key(column) in row for column, _ in self.where)

    def require_known(self, rows: Sequence[Row]) -> None:
        """Raise InputError if a flag names a column or a value that none of the rows has."""
        columns = list(dict.fromkeys(key for row in rows for key in row))
        patterns = filter(None, [self.stimulus, self.ignored])
        fields = [field for pattern in patterns for _, field, _ in _parts(pattern) if field]
        for name in [*fields, *(column for column, _ in self.where)]:
            if column_key(name) not in columns:
                raise InputError(
                    f"The data set has no column {name!r}. Its columns are {listed(columns)}."
                )
        for name, value in self.where:
            key = column_key(name)
            if not any(_is_match(row.get(key, ""), value) for row in rows):
                raise InputError(
                    f"Nothing in the data set has {name}={value}. Choose among "
                    f"{values_of(rows, [key])}."
                )


def fill(pattern: str, row: Row) -> str:
    """Fill the pattern's fields with the row's cells. Return "" if one of those cells is empty."""
    name = ""
    for text, field, form in _parts(pattern):
        cell = row.get(column_key(field), "") if field else ""
        if field and not cell:
            return ""
        whole = cell.removesuffix(".0")
        try:
            name += text + (format(int(whole), form) if form and whole.isdecimal() else cell)
        except ValueError:
            raise InputError(
                f"The pattern's format {form!r} is not valid for a number. Write it as in "
                f"{{run:02}}."
            ) from None
    return name


def find_files(root: Path, names: str) -> list[InputFile]:
    """Find each of the files in `names`, which are separated by `;`.

    A file is looked for in the data set's folder `stimuli`, then in the data set's root, from which
    many data sets give their paths, and then in the working folder.
    """
    files = []
    for name in filter(None, map(str.strip, names.replace("\\", "/").split(";"))):
        wanted = InputFile.parse(name)
        places = [root / "stimuli" / wanted.path, root / wanted.path, wanted.path]
        found = [place for place in places if place.is_file() or place.is_symlink()]
        if not found:
            raise NoSuchStimulus(
                f"An event or a pattern names {name}, which is not in {root / 'stimuli'}. Put the "
                "file there, or correct the name."
            )
        require_file(found[0])
        files.append(wanted._replace(path=found[0]))
    return files


class NoSuchStimulus(InputError):
    """NoSuchStimulus says that a sound's file is missing.

    Callers may catch it, because a pattern also gives names for events that have no sound.
    """


def values_of(rows: Sequence[Row], columns: Iterable[str]) -> str:
    """Return text for a message that lists each column's values, and how often they occur."""
    lists = []
    for column in columns:
        counts = Counter(row[column] for row in rows if row.get(column))
        each = [f"{value} ({count}×)" for value, count in counts.most_common()]
        lists.append(f"{column}: {listed(each, _MOST_VALUES) or 'no value'}")
    return "; ".join(lists)


def _is_match(cell: str, wanted: str) -> bool:
    is_same = label_key(cell.removesuffix(".0")) == label_key(wanted.removesuffix(".0"))
    return is_same or ("*" in wanted and fnmatchcase(cell.casefold(), wanted.casefold()))


def _parts(pattern: str) -> list[tuple[str, str | None, str | None]]:
    """Split a pattern into plain text, the field that follows it, and that field's format."""
    try:
        return [(text, field, form) for text, field, form, _ in Formatter().parse(pattern)]
    except ValueError:
        raise InputError(
            f"The braces in {pattern!r} do not match. Write a column's name as in {{column}}."
        ) from None
