"""Compare neurosep's clustering with mclust and scikit-learn, in accuracy, time and memory."""

import contextlib
import subprocess
import tempfile
import warnings
from functools import partial
from itertools import count, product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import datasets, mixture
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from benchmarks import tables
from benchmarks.harness import ROOT, Cost, Table, on_both_cores, race, report_of, run, versus
from neurosep import GaussianMixture

SEEDS = range(5)
_AUTOMATIC = 1, 10


def real_tables() -> Table:
    """Score each program by the adjusted Rand index, with the number of clusters given or not."""
    tables.require_r()
    given = ["k given: neurosep", "mclust", "scikit-learn"]
    table: Table = [("table", "rows × columns", "classes", *given, "auto: neurosep", "mclust")]
    groups = {"the above, not tuned on": tables.HELD_OUT}
    groups[f"{len(tables.TUNED_ON)} others, tuned on"] = tables.TUNED_ON
    for title, names in groups.items():
        shapes, scores = zip(*on_both_cores(_compared, names), strict=True)
        if names is tables.HELD_OUT:
            for name, shape, own in zip(names, shapes, scores, strict=True):
                table.append((name, *shape, *(f"{score:.2f}" for score in own)))
        means = (f"**{score:.2f}**" for score in np.mean(scores, axis=0))
        table.append((f"**mean of {title}**", "", "", *means))
    return table


def spoilt_tables() -> Table:
    """Score neurosep and mclust on tables with outlying values, and with missing values."""
    tables.require_r()
    given = ["k given: neurosep", "mclust", "auto: neurosep", "mclust"]
    table: Table = [("tables", "state", *given)]
    groups = {f"{len(tables.HELD_OUT)} not tuned on": tables.HELD_OUT}
    groups[f"{len(tables.TUNED_ON)} tuned on"] = tables.TUNED_ON
    for (title, names), mishap in product(groups.items(), ("slips", "holes")):
        scores = on_both_cores(partial(_compared_when_spoilt, mishap), names)
        table.append((title, mishap, *(f"{score:.2f}" for score in np.mean(scores, axis=0))))
    return table


def search() -> Table:
    """Time the search for the number of clusters, against mclust."""
    tables.require_r()
    points, _ = datasets.make_blobs(5000, 13, centers=6, cluster_std=4, random_state=0)
    pd.DataFrame(points).add_prefix("mfcc").to_csv("t.csv", index=False)
    folders = count()
    auto, one, theirs = race(
        *(lambda k=k: _cluster("t.csv", k, next(folders)) for k in ("auto", 6)),
        partial(_mclust, "t.csv", *_AUTOMATIC),
        rounds=3,
    )
    return [
        ("5,000 × 13", "neurosep", "mclust, k = 1 to 10", "speed-up"),
        versus("`-k auto`", auto, theirs, "s"),
        ("`-k 6`", f"{one:.2f} s", "", ""),
    ]


def iteration() -> Table:
    """Time one iteration of EM, against scikit-learn.

    The time is the difference between a long fit and a short one, so it excludes the
    initialisation.
    """
    table: Table = [("one iteration, k = 8, full", "neurosep", "scikit-learn", "speed-up")]
    for rows, columns, steps in [(200_000, 13, 10), (2_000, 88, 40)]:
        points, _ = datasets.make_blobs(rows, columns, centers=8, cluster_std=8, random_state=0)
        kinds = GaussianMixture, partial(mixture.GaussianMixture, init_params="random_from_data")
        fits = [
            partial(kind(8, means_init=points[:8], tol=0, max_iter=n).fit, points)
            for kind in kinds
            for n in (1, 1 + steps)
        ]
        with warnings.catch_warnings(action="ignore"):  # So few steps do not converge.
            ours, theirs = 1000 * np.diff(race(*fits))[::2] / steps
        table.append(versus(f"{rows:,} × {columns}", ours, theirs, "ms"))
    return table


def whole_command() -> Table:
    """Compare `neurosep cluster` with a scikit-learn script, on a small table and a large one."""
    datasets.load_iris(as_frame=True).data.to_csv("iris.csv", index=False)
    table, folders = _large_table(0), count()

    def ours(table: str, k: int) -> Cost:
        return _cluster(table, k, next(folders))

    small = race(partial(ours, "iris.csv", 3), partial(run, "cluster", "iris.csv", 3, 10), rounds=9)
    large, peer = ours(table, 8), run("cluster", table, 8, 1)
    return [
        ("whole command", "neurosep", "script", "ratio"),
        versus("iris, k = 3: time", *small, "s"),
        versus("2,000,000 × 13, k = 8: time", large.seconds, peer.seconds, "s"),
        versus("2,000,000 × 13, k = 8: peak memory", large.gib, peer.gib, "GiB"),
    ]


def with_holes() -> Table:
    """Measure the extra time and memory that a large table takes if 5% of its cells are empty."""
    whole, holed = _large_table(0), _large_table(0.05)
    _cluster(_large_table(0.05, rows=1000), 8, "compiled")
    costs = [_cluster(table, 8, f"of_{table}") for table in (holed, whole)]
    ratios = np.divide(*costs)
    return [
        ("2,000,000 × 13, k = 8", "5% holes", "whole", "ratio"),
        ("time", *(f"{cost.seconds:.2f} s" for cost in costs), f"{ratios[0]:.2f}×"),
        ("peak memory", *(f"{cost.gib:.2f} GiB" for cost in costs), f"{ratios[1]:.2f}×"),
    ]


def _large_table(share_of_holes: float, rows: int = 2_000_000) -> str:
    points, _ = datasets.make_blobs(rows, 13, centers=8, cluster_std=3, random_state=0)
    points[np.random.default_rng(0).random(points.shape) < share_of_holes] = np.nan
    name = f"{rows}_{share_of_holes:.0%}.csv"
    pd.DataFrame(points).add_prefix("mfcc").to_csv(name, index=False, float_format="%.6g")
    return name


def _compared(name: str) -> tuple[tuple[str, int], list[float]]:
    """Return one table's size and number of classes, and each program's adjusted Rand index.

    The other programs get the columns that neurosep used, and only the complete rows.
    """
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        frame = (tables.HELD_OUT | tables.TUNED_ON)[name]().reset_index(drop=True)
        frame.to_csv("t.csv", index=False)
        k = frame["label"].nunique()
        command = ["cluster", "t.csv", "--labels", "label", "--overwrite"]
        given, auto = (
            [report_of(*command, "-k", size, "--seed", seed) for seed in SEEDS]
            for size in (k, "auto")
        )
        points = frame[given[0]["columns"]].dropna()
        points.to_csv("points.csv", index=False)
        agreement = partial(adjusted_rand_score, frame["label"][points.index])
        peers = (mixture.GaussianMixture(k, n_init=10, random_state=seed) for seed in SEEDS)
        return ("{:,} × {}".format(*points.shape), k), [
            np.mean([report["ari"] for report in given]),
            agreement(_mclust("points.csv", k, k)),
            np.mean([agreement(peer.fit_predict(scale(points))) for peer in peers]),
            np.mean([report["ari"] for report in auto]),
            agreement(_mclust("points.csv", *_AUTOMATIC)),
        ]


def _compared_when_spoilt(mishap: str, name: str) -> list[float]:
    """Return the scores of neurosep and mclust on a spoilt table, with k given and with k chosen.

    Each seed spoils the table differently. mclust is slow, so it gets only the first seed's table.
    """
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        frame = (tables.HELD_OUT | tables.TUNED_ON)[name]().reset_index(drop=True)
        frame.to_csv("t.csv", index=False)
        k = frame["label"].nunique()
        command = ["cluster", "t.csv", "--labels", "label", "--overwrite", "-o", "out"]
        columns = report_of(*command, "-k", 1)["columns"]
        frame = frame.dropna(subset=columns, how="all")
        ours = []
        for seed in reversed(SEEDS):
            spoilt, has_slip = tables.spoil(frame, columns, mishap, seed)
            spoilt.to_csv("t.csv", index=False)
            agreement = partial(_agreement, frame["label"], has_slip)
            for size in (k, "auto"):
                report_of(*command, "-k", size, "--seed", seed)
                ours.append(agreement(pd.read_csv("out/clusters.csv")["cluster"]))
        spoilt[columns].to_csv("points.csv", index=False)
        slips = np.flatnonzero(has_slip) + 1
        theirs = [
            agreement(_mclust("points.csv", *sizes, *slips)) for sizes in [(k, k), _AUTOMATIC]
        ]
        return [np.mean(ours[::2]), theirs[0], np.mean(ours[1::2]), theirs[1]]


def _agreement(labels: pd.Series, has_slip: np.ndarray, clusters: ArrayLike) -> float:
    """Return the adjusted Rand index over the rows that have no outlying value.

    A row that was given no cluster counts as a cluster of its own.
    """
    alone = -1 - np.arange(len(labels))
    clusters = np.where(np.isnan(clusters), alone, clusters)
    return adjusted_rand_score(labels[~has_slip], clusters[~has_slip])


def _cluster(table: str, k: int | str, folder: int | str) -> Cost:
    return run("neurosep", "cluster", table, "-k", k, "-o", folder)


def _mclust(table: str, least: int, most: int, *noisy_rows: int) -> np.ndarray:
    script = ROOT / "benchmarks" / "peers" / "mclust.R"
    subprocess.run(
        ["Rscript", script, table, *map(str, (least, most, *noisy_rows))],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return np.loadtxt("mclust.txt")
