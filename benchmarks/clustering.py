"""The EM against scikit-learn's: its clusters, its iterations and the whole command."""

import warnings
from functools import partial
from itertools import count

import numpy as np
import pandas as pd
from sklearn import datasets, metrics, mixture

from benchmarks.harness import Cost, Table, data, race, report_of, run, versus
from neurosep import GaussianMixture

LABELS = {"iris": "species", "penguins": "species", "geyser": "kind", "gtzan": "label"}


def real_tables() -> Table:
    table: Table = [("table", "classes", "neurosep", "scikit-learn's defaults", "`-k auto`")]
    for name, column in LABELS.items():
        path = data(f"tables/{name}.csv")
        frame, command = pd.read_csv(path), ["cluster", path, "--labels", column, "--overwrite"]
        k = frame[column].nunique()
        reports = [report_of(*command, "-k", k, "--seed", seed) for seed in range(5)]
        points = frame[reports[0]["columns"]].dropna()
        theirs = [
            metrics.adjusted_rand_score(
                frame[column][points.index],
                mixture.GaussianMixture(k, random_state=seed).fit_predict(points),
            )
            for seed in range(5)
        ]
        scores = (f"{np.median(each):.3f}" for each in ([r["ari"] for r in reports], theirs))
        table.append((name, k, *scores, report_of(*command, "-k", "auto")["k"]))
    return table


def iteration() -> Table:
    """The difference between a long fit and a short one, which leaves out the start."""
    table: Table = [("one iteration, k = 8, full", "neurosep", "scikit-learn", "speed-up")]
    for rows, columns, steps in [(200_000, 13, 10), (2_000, 88, 40)]:
        points, _ = datasets.make_blobs(rows, columns, centers=8, cluster_std=8, random_state=0)
        kinds = GaussianMixture, partial(mixture.GaussianMixture, init_params="random_from_data")
        fits = [
            partial(kind(8, means_init=points[:8], tol=0, max_iter=n).fit, points)
            for kind in kinds
            for n in (1, 1 + steps)
        ]
        with warnings.catch_warnings(action="ignore"):  # that so few steps do not converge
            ours, theirs = 1000 * np.diff(race(*fits))[::2] / steps
        table.append(versus(f"{rows:,} × {columns}", ours, theirs, "ms"))
    return table


def whole_command() -> Table:
    datasets.load_iris(as_frame=True).data.to_csv("iris.csv", index=False)
    points, _ = datasets.make_blobs(2_000_000, 13, centers=8, cluster_std=3, random_state=0)
    pd.DataFrame(points).add_prefix("mfcc").to_csv("large.csv", index=False, float_format="%.6g")
    folders = count()

    def ours(table: str, k: int) -> Cost:
        return run("neurosep", "cluster", table, "-k", k, "-o", next(folders))

    small = race(partial(ours, "iris.csv", 3), partial(run, "cluster", "iris.csv", 3, 10), rounds=9)
    large, peer = ours("large.csv", 8), run("cluster", "large.csv", 8, 1)
    return [
        ("whole command", "neurosep", "script", "ratio"),
        versus("iris, k = 3: time", *small, "s"),
        versus("2,000,000 × 13, k = 8: time", large.seconds, peer.seconds, "s"),
        versus("2,000,000 × 13, k = 8: peak memory", large.gib, peer.gib, "GiB"),
    ]
