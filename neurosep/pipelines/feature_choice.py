"""Choose the columns of a table to cluster, by the automatic rules and the user's options."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from neurosep.arrays import Flags, Floats
from neurosep.clustering.columns import reasons_to_leave_out
from neurosep.errors import InputError, Message, Parameter
from neurosep.files.tables.features import FeatureTables
from neurosep.files.tables.numerals import is_disguised, is_missing, readings

_LARGEST = 1e100  # Skewness takes cubes, and the cube of this number still fits in a float.
# A column holds labels if its first cells repeat only a few different values.
_CELLS_SEEN, _MOST_LABELS = 500, 10

Codes = list[list[float]]  # the missing-value codes of each column of a table


def declared_codes(tables: FeatureTables, missing: Sequence[tuple[str, float]]) -> Codes:
    """Return the missing-value codes that the user has declared for each column.

    Each pair in `missing` holds column names with commas between them (or "" for all), and a code.
    """
    codes: list[set[float]] = [set() for _ in tables.names]
    for names, code in missing:
        for index in _matching(tables, [names]) if names else range(len(codes)):
            codes[index].add(code)
    return list(map(sorted, codes))


def has_code(column: Floats, code: float) -> Flags:
    """Flag the cells that hold the code, which a Parquet file may have rounded to float32."""
    return np.isin(column, [code, float(np.float32(code)) if abs(code) < 1e38 else code])


def choose_features(
    tables: FeatureTables,
    wanted: Sequence[str],
    unwanted: Sequence[str],
    label: int | None,
    codes: Codes,
) -> tuple[list[int], dict[str, str]]:
    """Return the indices of the feature columns, and why each other column is left out.

    The reasons are in a dictionary by column name. `wanted` and `unwanted` hold names or patterns.
    """
    reasons: dict[int, str] = dict.fromkeys(
        _matching(tables, unwanted), Message(Parameter("exclude"))
    )
    if label is not None:
        reasons[label] = "the labels"
    rest = [index for index in range(len(tables.names)) if index not in reasons]
    if wanted:
        chosen = _matching(tables, wanted)
        reasons |= {
            index: Message("not in ", Parameter("columns")) for index in rest if index not in chosen
        }
    else:
        for index in filter(tables.is_text, rest):
            _require_plain_text(tables, index)
            reasons[index] = _as_text(tables.first_word(index))
        reasons |= {i: "pandas' index" for i in rest if tables.is_index(i)}
        numeric = [index for index in rest if index not in reasons]
        found = reasons_to_leave_out(_measured(tables, index, codes) for index in numeric)
        reasons |= {index: why for index, why in zip(numeric, found, strict=True) if why}
    features = [index for index in rest if index not in reasons]
    left_out = {tables.names[index]: reasons[index] for index in sorted(reasons)}
    if not features:
        account = [
            Message(f" {name!r} is left out (", why, ").")
            for name, why in list(left_out.items())[:8]
        ]
        raise InputError(
            "No column is a usable feature.",
            *account,
            " To choose the features yourself, list them in ",
            Parameter("columns"),
            ".",
        )
    return features, left_out


def named_columns(tables: FeatureTables, names: Sequence[str], label: int | None) -> list[int]:
    """Return the indices of a saved model's columns, or raise InputError if one is missing."""
    try:
        features = [tables.find(name) for name in names]
    except InputError as error:
        raise InputError(f"The table does not fit the model. {error}") from None
    if label in features:
        raise InputError(
            "The column of labels is one of the model's features. Choose another column with ",
            Parameter("labels"),
            ".",
        )
    return features


def gather(tables: FeatureTables, features: list[int], codes: Codes) -> Floats:
    """Return the (rows, features) values, with NaN for empty, infinite or coded cells."""
    points = np.empty((tables.rows, len(features)), order="F")
    for column, feature in zip(points.T, features, strict=True):
        tables.require_numbers(feature)
        column[:] = _measured(tables, feature, codes)
        column[np.isinf(column)] = np.nan
    return points


def _measured(tables: FeatureTables, index: int, codes: Codes) -> Floats:
    column = tables.column(index)
    for code in codes[index]:
        column = np.where(has_code(column, code), np.nan, column)
    peak = np.abs(column).max(initial=0, where=np.isfinite(column))
    if peak > _LARGEST or 0 < peak < 1 / _LARGEST:
        raise InputError(
            f"The column {tables.names[index]!r} has numbers "
            f"{'larger than 1e100' if peak > 1 else 'that are all smaller than 1e-100'}. "
            "Rescale that column."
        )
    return column


def _require_plain_text(tables: FeatureTables, index: int) -> None:
    """Raise InputError if a text column seems to hold numbers in a form that we cannot read.

    Such a column may be the feature that matters, so it must not be left out as ordinary text.
    """
    cells = [x.strip() for x in tables.first_cells(index, _CELLS_SEEN) if not is_missing(x)]
    numbers = {cell for cell in set(cells) if readings(cell) or is_disguised(cell)}
    are_labels = len(numbers) <= min(_MOST_LABELS, len(cells) / 2)  # such as <18
    are_names = all(map(str.isdecimal, numbers))  # such as 007, which Parquet keeps as text
    has_words = len(set(cells) - numbers) > 1  # A single word may just stand for "none".
    if not (are_labels or are_names or has_words):
        tables.require_numbers(index)


def _as_text(word: str) -> str:
    """Return the reason for leaving out a text column, quoting a cell that starts like a number.

    The user may think of a cell such as 3a as a number, and needs to see why it was not read.
    """
    return f"text, such as {word[:40]!r}" if word.lstrip(" (+-−<>~[")[:1].isdigit() else "text"


def _matching(tables: FeatureTables, lists: Sequence[str]) -> set[int]:
    """Return the indices of the columns that match any of the names or patterns with ``*``.

    Each text in `lists` may hold several names or patterns, with commas between them.
    """
    found = set()
    for text in lists:
        for item in (
            [text] if text in tables.names else filter(None, map(str.strip, text.split(",")))
        ):
            pattern = item.lower().replace("[", "[[]")  # openSMILE's names have brackets
            hits = [i for i, name in enumerate(tables.names) if fnmatchcase(name.lower(), pattern)]
            found.update(hits if "*" in item and hits else [tables.find(item)])
    return found
