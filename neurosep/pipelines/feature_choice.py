"""Which of a table's columns are clustered, under the rules and the user's word."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from neurosep.arrays import Flags, Floats
from neurosep.clustering.columns import reasons_to_leave_out
from neurosep.errors import InputError, Message, Parameter
from neurosep.files.tables.features import FeatureTables
from neurosep.files.tables.numerals import is_disguised, is_missing, readings

_LARGEST = 1e100  # whose cube, in the skew, a float can still hold
_CELLS_SEEN, _MOST_LABELS = 500, 10  # a few values that repeat are labels

Codes = list[list[float]]  # for each of a table's columns, the numbers that mean a missing value


def declared_codes(tables: FeatureTables, missing: Sequence[tuple[str, float]]) -> Codes:
    """Each of `missing` is a list of columns, or "" for all of them, and a code."""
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
    """The features, and by name the reason why each other column is not one."""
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
        account = [Message(f"; {name}: ", why) for name, why in list(left_out.items())[:8]]
        raise InputError(
            "no column is a usable feature", *account, ". Name some with ", Parameter("columns")
        )
    return features, left_out


def named_columns(tables: FeatureTables, names: Sequence[str], label: int | None) -> list[int]:
    try:
        features = [tables.find(name) for name in names]
    except InputError as error:
        raise InputError(f"does not fit the model: {error}") from None
    if label in features:
        raise InputError(
            "the labels are one of the model's features; choose other ", Parameter("labels")
        )
    return features


def gather(tables: FeatureTables, features: list[int], codes: Codes) -> Floats:
    """Return the (rows, features), with NaN for what is empty, infinite or a declared code."""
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
            f"the column {tables.names[index]!r} has numbers "
            f"{'past 1e100' if peak > 1 else 'that are all under 1e-100'}; rescale it"
        )
    return column


def _require_plain_text(tables: FeatureTables, index: int) -> None:
    """A column of numbers in a form that we do not read may be the one that matters."""
    cells = [x.strip() for x in tables.first_cells(index, _CELLS_SEEN) if not is_missing(x)]
    numbers = {cell for cell in set(cells) if readings(cell) or is_disguised(cell)}
    are_labels = len(numbers) <= min(_MOST_LABELS, len(cells) / 2)  # such as <18
    are_names = all(map(str.isdecimal, numbers))  # such as 007, which Parquet keeps as text
    has_words = len(set(cells) - numbers) > 1  # just one may stand for "none"
    if not (are_labels or are_names or has_words):
        tables.require_numbers(index)


def _as_text(word: str) -> str:
    """A cell such as 3a may be a number to its owner, who needs to see why it is not one here."""
    return f"text, such as {word[:40]!r}" if word.lstrip(" (+-−<>~[")[:1].isdigit() else "text"


def _matching(tables: FeatureTables, lists: Sequence[str]) -> set[int]:
    """From names, or patterns with *, that are separated by commas."""
    found = set()
    for text in lists:
        for item in (
            [text] if text in tables.names else filter(None, map(str.strip, text.split(",")))
        ):
            pattern = item.lower().replace("[", "[[]")  # openSMILE's names have brackets
            hits = [i for i, name in enumerate(tables.names) if fnmatchcase(name.lower(), pattern)]
            found.update(hits if "*" in item and hits else [tables.find(item)])
    return found
