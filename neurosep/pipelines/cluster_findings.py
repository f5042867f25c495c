"""What `cluster` reports about the clusters that it has found."""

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

_MOST_CLASSES = 1000  # a column with more is an identifier
_MOST_SUSPECTS = 10_000  # keeps the report small
_OWN_CLUSTER = 0.9  # the share of a cluster's rows that have a value, if the value sets it apart
_DISTINCTIVE_FEATURES = 3
_STABLE = 0.75  # Hennig's least mean Jaccard index for a cluster that can be trusted


class Columns(NamedTuple):
    """The way back from the points that were clustered to the table's own cells."""

    tables: FeatureTables
    features: list[int]
    used: Flags  # (rows,)

    def name(self, place: int) -> str:
        return self.tables.names[self.features[place]]

    def as_written(self, place: int) -> Floats:
        """Return a feature's used rows, in the table's own unit."""
        column = self.tables.column(self.features[place])
        return column if self.used.all() else column[self.used]


class Classes(NamedTuple):
    names: list[str]
    codes: Ints  # (rows,), with -1 for a row that has no label

    def agreement(self, clusters: Ints, k: int) -> matching.Agreement:
        known = self.codes >= 0
        return matching.compare(self.codes[known], clusters[known], len(self.names), k)


def read_classes(tables: FeatureTables, label: int, used: Flags, warnings: list[str]) -> Classes:
    names, codes = tables.classes(label)
    if not 0 < len(names) <= _MOST_CLASSES or codes[used].max() < 0:
        raise InputError(
            f"the column {tables.names[label]!r} has {len(names)} different labels; ",
            Parameter("labels"),
            f" needs a column with 1 to {_MOST_CLASSES} classes",
        )
    if unlabelled := np.sum(codes[used] < 0):
        warnings.append(f"{unlabelled} row(s) have no label, and are clustered but not scored")
    if len({name.casefold() for name in names}) < len(names):
        warnings.append("some labels differ only in letter case, and count as different classes")
    return Classes(names, codes[used])


def scores(classes: Classes, clusters: Ints, k: int) -> Report:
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
    """Each cluster's size, and its means in the table's own units, of the cells that count."""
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
    """List the codes and the shared values, and set to NaN those that would spoil a mean.

    A shared value that lies apart, such as a pitch of 0, describes only a cluster of its own.
    """
    report: Report = {"marks": [], "heaps": []}

    def add(kind: str, place: int, value: float, cells: int) -> None:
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
            f"these values lie apart from the rest of their clusters, and count in no mean: "
            f"{listed(each, 5)}. If they are codes for a missing value, say so with "
        )
        warnings.append(Message(found, Parameter("missing")))
    for place, codes in enumerate(model.marks):
        for code in codes:
            cells = has_code(columns.tables.column(columns.features[place]), code)
            add("marks", place, code, int(cells.sum()))
    return report


def suspects(columns: Columns, outlying: Ints, warnings: list[str]) -> Report:
    """`strays` are (cells, 2): their places among the used rows, and among the features."""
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
            f"{len(outlying):,} stray value(s) are left out, such as {'; '.join(each)}; "
            "report.json lists them"
        )
    return {"suspect_cells": len(outlying), "suspects": cells}


def distinctive(contrasts: Floats, names: list[str]) -> list[dict[str, float]]:
    """For each cluster, the few features with the largest of the (k, columns) contrasts."""
    largest = np.argsort(-np.abs(contrasts), axis=1, kind="stable")[:, :_DISTINCTIVE_FEATURES]
    return [
        {names[column]: float(own[column]) for column in columns if own[column]}
        for own, columns in zip(contrasts, largest, strict=True)
    ]


def stability(recoveries: Iterable[Floats], warnings: list[str]) -> list[float]:
    """Each cluster's mean Jaccard index, over the resamples that had any of its rows."""
    indices = np.array(list(recoveries))
    means = divided(np.nansum(indices, axis=0), np.sum(~np.isnan(indices), axis=0))
    if weak := [str(cluster + 1) for cluster in np.flatnonzero(means < _STABLE)]:
        warnings.append(
            f"cluster(s) {', '.join(weak)} often change when rows are left out (stability under "
            f"{_STABLE}), so do not build on them; try another k"
        )
    return means.tolist()
