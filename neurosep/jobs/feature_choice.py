"""Which of a table's columns and rows are clustered, under the rules and the user's word."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from neurosep.arrays import Flags, Floats
from neurosep.clustering.columns import reasons_to_leave_out
from neurosep.errors import InputError
from neurosep.files.inputs import listed
from neurosep.files.tables.features import FeatureTables

_LARGEST = 1e100  # whose cube, in the skew, a float can still hold


def choose_features(
    tables: FeatureTables, wanted: Sequence[str], unwanted: Sequence[str], label: int | None
) -> tuple[list[int], dict[str, str]]:
    """The features, and by name the reason why each other column is not one."""
    reasons = dict.fromkeys(_matching(tables, unwanted), "--exclude")
    if label is not None:
        reasons[label] = "the labels"
    rest = [index for index in range(len(tables.names)) if index not in reasons]
    if wanted:
        chosen = _matching(tables, wanted)
        reasons |= {index: "not in --columns" for index in rest if index not in chosen}
    else:
        reasons |= {i: _as_text(tables.first_word(i)) for i in rest if tables.is_text(i)}
        reasons |= {i: "pandas' index" for i in rest if tables.is_index(i)}
        numeric = [index for index in rest if index not in reasons]
        found = reasons_to_leave_out(_in_range(tables, index) for index in numeric)
        reasons |= {index: why for index, why in zip(numeric, found, strict=True) if why}
    features = [index for index in rest if index not in reasons]
    left_out = {tables.names[index]: reasons[index] for index in sorted(reasons)}
    if not features:
        account = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:8])
        raise InputError(f"no column is a usable feature ({account}); name some with --columns")
    return features, left_out


def named_columns(tables: FeatureTables, names: Sequence[str], label: int | None) -> list[int]:
    try:
        features = [tables.find(name) for name in names]
    except InputError as error:
        raise InputError(f"does not fit the model: {error}") from None
    if label in features:
        raise InputError("the labels are one of the model's features; choose other --labels")
    return features


def gather(
    tables: FeatureTables, features: list[int], logged: Flags | None
) -> tuple[Floats, Flags, list[str]]:
    """The complete rows' values, which rows those are, and warnings about the others."""
    used, gaps = np.ones(tables.rows, bool), []
    for place, feature in enumerate(features):
        tables.require_numbers(feature)
        column = _in_range(tables, feature)
        fine = np.isfinite(column) & (column > 0 if logged is not None and logged[place] else True)
        used &= fine
        if not fine.all():
            gaps.append(tables.names[feature])
    where = listed(gaps, 5)
    if not used.any():
        raise InputError(f"every row lacks a value, in {where}; leave columns out with --exclude")
    points = np.empty((np.count_nonzero(used), len(features)), order="F")
    for column, feature in zip(points.T, features, strict=True):
        column[:] = tables.column(feature)[used]
    also = " (or not positive, where the model takes logs)" if np.any(logged) else ""
    warning = f"{np.sum(~used)} row(s) have no cluster, as a value is missing{also} in {where}"
    return points, used, [warning] if gaps else []


def _in_range(tables: FeatureTables, index: int) -> Floats:
    column = tables.column(index)
    peak = np.abs(column).max(initial=0, where=np.isfinite(column))
    if peak > _LARGEST or 0 < peak < 1 / _LARGEST:
        raise InputError(
            f"the column {tables.names[index]!r} has numbers "
            f"{'past 1e100' if peak > 1 else 'that are all under 1e-100'}; rescale it"
        )
    return column


def _as_text(word: str) -> str:
    """A cell such as <0.5 is a number to its owner, who needs to see why it is not one here."""
    return f"text, such as {word[:40]!r}" if word.lstrip(" (+-−<>~")[:1].isdigit() else "text"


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
