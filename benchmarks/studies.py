"""Measure whole studies: decoders across listeners, false findings, and the time of each step."""

import contextlib
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import signal

from benchmarks.harness import ROOT, Table, data, on_both_cores, race, report_of, run, versus
from neurosep.files.results.studies import find_files, read_study
from neurosep.jobs.batch import run_group
from neurosep.study.analysis import analyse
from neurosep.study.findings import findings

SAMPLE = ROOT / "sample_data" / "study"
_DTU_RATE = 64
_AT_DTU_RATE = ("--eeg-rate", _DTU_RATE)
_NULL_STUDIES = 200


def own_and_other_decoders() -> Table:
    """Score each listener's own decoder against one that is trained on the other five listeners."""
    _write_dtu()
    rows = []
    for name, flags in {
        "their own": [],
        "from the other five": ["--leave-out", "listener"],
    }.items():
        folder = f"decoders_{len(rows)}"
        report_of("train", "training.csv", *_AT_DTU_RATE, "--by", "listener", *flags, "-o", folder)
        tested = ["testing.csv", *_AT_DTU_RATE, "--decoder", folder, "--windows", "1,2,5,10"]
        found = report_of("test", *tested)
        accuracies = (
            "{:.0%} ({:.0%}–{:.0%})".format(each["accuracy"], *each["interval"])
            for each in found["accuracy"]
        )
        rows.append((name, f"{found['correlation']:.3f}", *accuracies))
    chances = (f"{each['chance']:.0%}" for each in found["accuracy"])
    rows.append(("chance", f"{found['correlation_chance']:.3f}", *chances))
    return [("decoder", "r", *(f"{each['window']:g} s" for each in found["accuracy"])), *rows]


def training_each() -> Table:
    """Time the training of six decoders with `--by listener`, in parallel and in a shell loop."""
    trials = _write_dtu()
    tables = [f"{listener}.csv" for listener in trials["listener"].unique()]
    for table in tables:
        trials[trials["listener"] == table[:-4]].to_csv(table, index=False)

    def train(table: str, *flags: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            run("neurosep", "train", table, *_AT_DTU_RATE, *flags, "-o", Path(scratch, "out"))

    def all_at_once() -> None:
        with ThreadPoolExecutor(len(tables)) as pool:
            list(pool.map(train, tables))

    by, at_once, loop = race(
        lambda: train("training.csv", "--by", "listener"),
        all_at_once,
        lambda: list(map(train, tables)),
        rounds=3,
    )
    return [
        ("six listeners", "time", "a shell loop", "speed-up"),
        versus("`--by listener`", by, loop, "s"),
        versus("six commands at once", at_once, loop, "s"),
    ]


def null_studies() -> Table:
    """Measure how often a study whose EEG is only noise is significant, or claims an effect."""
    found = pd.concat(on_both_cores(_null_study, range(_NULL_STUDIES)))
    found["significant"] = found["p_value"] < 0.05
    shares = found.groupby("topic", sort=False)[["significant", "supported"]].mean()
    shares.loc["either"] = found.groupby("study")[["significant", "supported"]].any().mean()
    rows = [(topic, *(f"{share:.1%}" for share in own)) for topic, own in shares.iterrows()]
    return [("test of", "p < 0.05", "claimed as an effect"), *rows]


def large_report() -> Table:
    """Measure the time and the size of a report on 2,000 jobs, each with two controls.

    The jobs are copies of the sample study's rows, with noise added to their scores.
    """
    run("neurosep", "train", SAMPLE / "training.csv", "--by", "listener", "-o", "decoders")
    run("neurosep", "test", SAMPLE / "testing.csv", "--decoder", "decoders", "-o", "tested")
    controls = ["--controls", "other-trial,blind"]
    run("neurosep", "batch", SAMPLE / "jobs.csv", "--decoder", "decoders", *controls, "-o", "few")
    few = pd.read_csv("few/summary.csv").groupby("id")
    names = list(few.groups)
    rng = np.random.default_rng(0)
    Path("many").mkdir()
    jobs = []
    for number in range(2000):
        name = names[number % len(names)]
        Path(f"many/job{number}").symlink_to(Path("few", name).resolve())
        job = few.get_group(name).assign(id=f"job{number}", listener=f"s{number // 50}")
        job["si_sdr_improvement"] += rng.standard_normal(len(job))
        jobs.append(job)
    pd.concat(jobs).to_csv("many/summary.csv", index=False)
    table: Table = [("2,000 jobs and 4,000 controls", "time", "the folder")]
    for flags in (["--by", "voice"], ["--by", "listener", "--unit", "id"]):
        cost = run("neurosep", "report", "decoders", "tested", "many", *flags, "--overwrite")
        size = sum(path.stat().st_size for path in Path("report").rglob("*"))
        table.append((f"`{' '.join(flags)}`", f"{cost.seconds:.1f} s", f"{size / 1e6:.1f} MB"))
    return table


def _write_dtu() -> pd.DataFrame:
    """Write the DTU trials as tables for training and testing, and return the training table.

    Every trial has the same envelope, so the last 10 s of each are kept out of all training.
    """
    split = 40 * _DTU_RATE
    tables = {}
    for name, part in {"testing": slice(split, None), "training": slice(split)}.items():
        rows = []
        for path in sorted(data("eeg/dtu").glob("*.npz")):
            with np.load(path) as trial:
                np.savez(
                    f"{name}_{path.name}", **{key: trial[key][part] for key in ("eeg", "envelope")}
                )
            members = [f"{name}_{path.name}::{key}" for key in ("eeg", "envelope")]
            rows.append([path.name.split("_")[1], *members])
        tables[name] = pd.DataFrame(rows, columns=["listener", "eeg", "stimulus"])
        tables[name].to_csv(f"{name}.csv", index=False)
    return tables["training"]


def _null_study(seed: int) -> pd.DataFrame:
    """Run the sample study with noise in place of its EEG, and return the findings.

    STOI is skipped.
    """
    rng = np.random.default_rng(seed)

    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        patch(
            "neurosep.jobs.runners.run_locally",
            lambda groups, **_: (run_group(g, 1) for g in groups),
        ),
        patch("neurosep.jobs.evaluate.intelligibility", lambda *_: None),
    ):
        shutil.copytree(SAMPLE, ".", dirs_exist_ok=True)
        for path in list(Path().glob("*.npz")):
            recording = dict(np.load(path))
            white = rng.standard_normal(recording["eeg"].shape)
            np.savez(path, **recording | {"eeg": signal.lfilter([1], [1, -0.85], white, axis=0)})
        report_of("train", "training.csv", "--by", "listener", "--threads", 1, "-o", "decoders")
        report_of("test", "testing.csv", "--decoder", "decoders", "-o", "tested")
        report_of("batch", "jobs.csv", "--decoder", "decoders", "--controls", "other-trial")
        study = read_study(find_files([Path("separated"), Path("tested")]))
    return pd.DataFrame(findings(analyse(study, None, None))).assign(study=seed)
