"""Load tables whose true classes are known, each with its classes in the column `label`."""

import shutil
import subprocess
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks.harness import MissingData, data, report_of


def require_r() -> None:
    """Raise MissingData unless R is installed."""
    if not shutil.which("Rscript"):
        raise MissingData(
            "R was not found. Install the Debian packages r-cran-mclust, r-cran-amelia, "
            "r-cran-mlbench, r-cran-rrcov and r-cran-sn."
        )


def spoil(
    frame: pd.DataFrame, columns: list[str], mishap: str, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a spoilt copy of a table, and flags for the rows that were given an outlying value.

    If `mishap` is "holes", 5% of the cells in `columns` are emptied. If it is "slips", one value in
    2% of the rows is multiplied by 100.
    """
    rng, values = np.random.default_rng(seed), frame[columns].to_numpy(float, copy=True)
    has_slip = np.zeros(len(frame), bool)
    if mishap == "holes":
        values[rng.random(values.shape) < 0.05] = np.nan
    else:
        for row in rng.permutation(len(frame))[: len(frame) // 50]:
            values[row, rng.choice(np.flatnonzero(np.abs(values[row]) > 0))] *= 100
            has_slip[row] = True
    return frame.assign(**dict(zip(columns, values.T, strict=True))), has_slip


def _from_data(name: str, label: str = "label") -> pd.DataFrame:
    return pd.read_csv(data(f"tables/{name}.csv")).rename(columns={label: "label"})


def _from_r(package: str, name: str, label: str) -> pd.DataFrame:
    script = f'data({name}, package="{package}"); write.csv({name}, "r.csv", row.names=FALSE)'
    subprocess.run(["Rscript", "-e", script], check=True)
    return pd.read_csv("r.csv").rename(columns={label: "label"})


def _from_scikit_learn(load: Callable, **options: int) -> pd.DataFrame:
    return load(as_frame=True, **options).frame.rename(columns={"target": "label"})


def _later_talkers(seconds: int, clips: list[int]) -> pd.DataFrame:
    """Return neurosep's features for talkers 7 onwards, with `clips` giving each talker's rows."""
    files = sorted(data("scenes/talkers").glob("*.flac"))[6 : 6 + len(clips)]
    report_of("features", *files, "--window", seconds, "-o", "clips.csv", "--overwrite")
    table = pd.read_csv("clips.csv").drop(columns="time").rename(columns={"file": "label"})
    talkers = zip(table.groupby("label"), clips, strict=True)
    return pd.concat(own[:count] for (_, own), count in talkers)


TUNED_ON = {
    "2 talkers": partial(_from_data, "wide/talkers_2"),
    "4 talkers": partial(_from_data, "wide/talkers_4"),
    "6 talkers": partial(_from_data, "wide/talkers_6"),
    "instruments": partial(_from_data, "wide/instruments"),
    "GTZAN": partial(_from_data, "gtzan"),
    "iris": partial(_from_data, "iris", "species"),
    "penguins": partial(_from_data, "penguins", "species"),
    "geyser": partial(_from_data, "geyser", "kind"),
    "wine": partial(_from_scikit_learn, datasets.load_wine),
    "breast cancer": partial(_from_scikit_learn, datasets.load_breast_cancer),
    "thyroid": partial(_from_r, "mclust", "thyroid", "Diagnosis"),
    "diabetes": partial(_from_r, "mclust", "diabetes", "class"),
    "banknotes": partial(_from_r, "mclust", "banknote", "Status"),
}
HELD_OUT = {
    "talkers 7–12, 2 s": partial(_later_talkers, 2, [45] * 6),
    "talkers 7–10, 1 s, unequal": partial(_later_talkers, 1, [90, 60, 30, 20]),
    "digits 0–4": partial(_from_scikit_learn, datasets.load_digits, n_class=5),
    "athletes": partial(_from_r, "sn", "ais", "sex"),
    "Piedmont wines": partial(_from_r, "sn", "wines", "wine"),
    "fish": partial(_from_r, "rrcov", "fish", "Species"),
    "olive oils": partial(_from_r, "rrcov", "olitos", "grp"),
    "glass": partial(_from_r, "mlbench", "Glass", "Type"),
    "vehicles": partial(_from_r, "mlbench", "Vehicle", "Class"),
}
