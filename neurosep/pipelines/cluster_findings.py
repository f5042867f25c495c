"""Work out what `cluster` reports about the clusters that it has found."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats, Ints, divided
from neurosep.clustering import matching
from neurosep.clustering.description import sums_by_cluster
from neurosep.clustering.hurdles import is_same
from neurosep.errors import InputError, Message, Parameter
from neurosep.files.inputs import listed
from neurosep.files.results.cluster_models import ClusterModel
from neurosep.files.results.reports import Report
from neurosep.files.tables.features import FeatureTables
from neurosep.pipelines.feature_choice import has_code
from neurosep.wording import counted

_MOST_CLASSES = 1000  # A column with more distinct labels than this is an identifier.
_MOST_SUSPECTS = 10_000  # The report lists at most this many outlying values.
_OWN_CLUSTER = 0.9  # A value defines a cluster if more than this share of its rows have the value.
_DISTINCTIVE_FEATURES = 3
STABLE = 0.75  # According to Hennig, a stable cluster has at least this mean Jaccard index.


class Columns(NamedTuple):
    """Columns maps the scaled points that were clustered back to the cells of the table."""

    tables: FeatureTables
    features: list[int]
    used: Flags  # (rows,): True for the table's rows that were clustered

    def name(self, place: int) -> str:
        """Return the column name of the feature at this position."""
        return self.tables.names[self.features[place]]

    def as_written(self, place: int) -> Floats:
        """Return a feature's values in the rows that were clustered, in the table's own unit."""
        column = self.tables.column(self.features[place])
        return column if self.used.all() else column[self.used]


class Classes(NamedTuple):
    """Classes holds the known class of each row, which comes from the column of labels."""

    names: list[str]
    codes: Ints  # (rows,), with -1 for a row that has no label

    def agreement(self, clusters: Ints, k: int) -> matching.Agreement:
        """Compare the (rows,) clusters with the classes, over the rows that have a label."""
        known = self.codes >= 0
        return matching.compare(self.codes[known], clusters[known], len(self.names), k)


def read_classes(tables: FeatureTables, label: int, used: Flags, warnings: list[str]) -> Classes:
    """Read the classes of the `used` rows from the column `label`, and add to `warnings`."""
    names, codes = tables.classes(label)
    if not 0 < len(names) <= _MOST_CLASSES or codes[used].max() < 0:
        raise InputError(
            f"The column {tables.names[label]!r} has {counted(len(names), 'different label')}. "
            "Give ",
            Parameter("labels"),
            f" a column that has 1 to {_MOST_CLASSES} classes in the rows that are clustered.",
        )
    if unlabelled := np.sum(codes[used] < 0):
        warnings.append(
            f"The label is missing in {counted(int(unlabelled), 'row')}. Rows with no label are "
            "clustered but not scored."
        )
    if len({name.casefold() for name in names}) < len(names):
        warnings.append(
            "Some labels differ only in letter case, and count as different classes. If they mean "
            "the same class, spell them alike."
        )
    return Classes(names, codes[used])


def scores(classes: Classes, clusters: Ints, k: int) -> Report:
    """Return the report's entries on how well the clusters agree with the known classes."""
    agreement = classes.agreement(clusters, k)
    by_class = {
        "precision": agreement.precision.tolist(),
        "recall": agreement.recall.tolist(),
        "matched_cluster": [int(p) + 1 if p >= 0 else None for p in agreement.partners],
        "confusion": agreement.confusion.tolist(),
    }
    named = {key: dict(zip(classes.names, each, strict=True)) for key, each in by_class.items()}
    return {"accuracy": agreement.accuracy, "ari": agreement.ari} | named


def profiles(columns: Columns, points: Floats, clusters: Ints, k: int) -> Report:
    """Return each cluster's size, and its means in the table's own units.

    A cell that is NaN in the (rows, features) `points` is left out of the means.
    """
    sums = [
        sums_by_cluster(np.where(np.isnan(point), np.nan, columns.as_written(place)), clusters, k)
        for place, point in enumerate(points.T)
    ]
    sizes = np.bincount(clusters, minlength=k).tolist()
    means = [
        [total / n if n else None for total, n in own.tolist()] if size else None
        for own, size in zip(np.transpose(sums, (2, 0, 1)), sizes, strict=True)
    ]
    return {"sizes": sizes, "means": means}


def leave_out_marks(
    columns: Columns, points: Floats, clusters: Ints, model: ClusterModel, warnings: list[str]
) -> Report:
    """List the missing-value codes and the point masses, and keep likely codes out of the means.

    A point mass is a value that many rows share. If it lies apart from the rest of its column, as a
    pitch of 0 does, it describes only a cluster in which nearly all rows have it. In other clusters
    it is taken to be a missing-value code, and is set to NaN in `points`. The report lists the
    codes under "marks", and the point masses under "heaps".
    """
    report: Report = {"marks": [], "heaps": []}

    def add(kind: str, place: int, value: float, cells: int) -> None:
        """List a value under this key of the report, if any cells hold the value."""
        if cells:
            report[kind].append({"column": columns.name(place), "value": value, "cells": cells})

    if hurdles := model.gaussians.hurdles:
        sizes = np.bincount(clusters)
        for place, value, is_apart in zip(*hurdles[:3], strict=True):
            rows = np.flatnonzero(is_same(points[:, place], value))
            is_own = np.bincount(clusters[rows], minlength=len(sizes)) > _OWN_CLUSTER * sizes
            marked = rows[is_apart & ~is_own[clusters[rows]]]
            points[marked, place] = np.nan
            written = float(columns.as_written(place)[rows[0]]) if len(rows) else 0.0
            add("marks", place, written, len(marked))
            add("heaps", place, written, len(rows) - len(marked))
    if each := ["{value:g} in {column} ({cells:,}×)".format_map(x) for x in report["marks"]]:
        found = (
            "These values lie apart from the rest of their clusters, so they are left out of the "
            f"means: {listed(each, 5)}. If they are missing-value codes, declare them with "
        )
        warnings.append(Message(found, Parameter("missing"), "."))
    for place, codes in enumerate(model.marks):
        for code in codes:
            cells = has_code(columns.tables.column(columns.features[place]), code)
            add("marks", place, code, int(cells.sum()))
    return report


def suspects(columns: Columns, outlying: Ints, warnings: list[str]) -> Report:
    """Return the report's entries on the outlying values, and add a warning if there are any.

    `outlying` is (cells, 2). It gives each value's index among the used rows, and its index among
    the features.
    """
    tables, rows, cells = columns.tables, np.flatnonzero(columns.used), []
    as_written = cache(columns.as_written)
    for row, place in outlying[:_MOST_SUSPECTS].tolist():
        source, line = tables.locate(int(rows[row]))
        name, value = columns.name(place), float(as_written(place)[row])
        cells.append({"file": str(source), "line": line, "column": name, "value": value})
    if cells:
        where = "line {line} of {file}" if len(tables.sources) > 1 else "line {line}"
        each = [("{value:g} in {column}, " + where).format_map(cell) for cell in cells[:3]]
        warnings.append(
            f"The clustering leaves out {counted(len(outlying), 'outlying value')}, such as "
            f"{'; '.join(each)}. Check the list of suspects in report.json."
        )
    return {"suspect_cells": len(outlying), "suspects": cells}


def distinctive(contrasts: Floats, names: list[str]) -> list[dict[str, float]]:
    """Return the few features that most set each cluster apart, from the (k, columns) contrasts."""
    largest = np.argsort(-np.abs(contrasts), axis=1, kind="stable")[:, :_DISTINCTIVE_FEATURES]
    return [
        {names[column]: float(own[column]) for column in columns if own[column]}
        for own, columns in zip(contrasts, largest, strict=True)
    ]


def stability(recoveries: Iterable[Floats], warnings: list[str]) -> list[float]:
    """Return each cluster's mean Jaccard index, and add a warning about any unstable clusters.

    A cluster's mean is taken over the resamples that contained any of its rows.
    """
    indices = np.array(list(recoveries))
    means = divided(np.nansum(indices, axis=0), np.sum(~np.isnan(indices), axis=0))
    if weak := [str(cluster + 1) for cluster in np.flatnonzero(means < STABLE)]:
        warnings.append(
            f"These clusters often change when rows are left out: {', '.join(weak)}. Their "
            f"stability is under {STABLE}, so do not build on them. Try another number of "
            "clusters."
        )
    return means.tolist()
