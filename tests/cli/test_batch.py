import json
import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import soundfile as sf

from tests.support import (
    COMMAND,
    RATE,
    audio,
    blocks,
    duo,
    envelope,
    invoke,
    listing,
    refuses,
    succeeds,
    wait_for,
)

BATCH = ["batch", "jobs.csv"]


def study(mixtures, seconds=4):
    """Two listeners for each mixture."""
    rows = []
    for number in range(mixtures):
        parts = duo(seconds, number)
        sf.write(f"mix{number}.wav", sum(parts), RATE, "FLOAT")
        for listener, part in zip(["ann", "bob"], parts, strict=True):
            name = f"{listener}{number}"
            np.save(f"{name}.npy", envelope(part))
            sf.write(f"{name}.wav", part, RATE, "FLOAT")
            rows.append([name, f"mix{number}.wav", f"{name}.npy", f"{name}.wav", f"={listener}"])
    jobs = pd.DataFrame(rows, columns=["id", "mix", "side", "reference", "listener"])
    jobs.to_csv("jobs.csv", index=False)
    return jobs


def finished():
    return [path.parent for path in Path("separated").glob("*/report.json")]


def assert_whole(folders):
    for folder in folders:
        together = audio(folder / "target.wav") + audio(folder / "residual.wav")
        np.testing.assert_allclose(together, audio(f"mix{folder.name[3:]}.wav"), atol=1e-6)


@pytest.mark.slow
def test_each_mixture_is_fitted_once_and_gives_the_single_commands_stems():
    study(2)
    assert succeeds(*BATCH, "--jobs", 2)["done"] == 4
    summary = pd.read_csv("separated/summary.csv")
    assert summary["listener"].tolist() == ["'=ann", "'=bob"] * 2
    assert summary["si_sdr_improvement"].min() > 2
    reports = [json.loads((folder / "report.json").read_text()) for folder in finished()]
    assert sum(report["fits_reused"] for report in reports) == 2
    alone = succeeds("separate", "mix1.wav", "--side", "bob1.npy", "-o", "alone")
    assert np.array_equal(audio("alone/target.wav"), audio("separated/bob1/target.wav"))
    assert summary["p_value"][3] == pytest.approx(alone["p_value"], rel=1e-5)


@pytest.mark.slow
def test_a_failure_stops_nothing_and_a_rerun_does_what_is_missing_or_changed():
    jobs = study(2)
    np.save("bob0.npy", np.ones(256))
    status, _, err = invoke(*BATCH, "--jobs", 1)
    assert status == 1
    assert "1 of 4 jobs failed" in err
    assert "constant" in pd.read_csv("separated/summary.csv")["error"][1]
    np.save("bob0.npy", np.load("ann0.npy"))
    jobs.assign(Boost=["", "", "3", ""]).to_csv("jobs.csv", index=False, sep=";")
    succeeds(*BATCH, "--jobs", 1)
    statuses = pd.read_csv("separated/summary.csv")["status"].tolist()
    assert statuses == ["up to date", "done", "done", "up to date"]
    assert Path("separated/ann1/enhanced.wav").exists()


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("side", "absent.npy", "line 5: absent.npy: There is no such file"),
        ("side", "", "line 5: A separation needs exactly one way of steering. Give one of"),
        ("mix", "", "Line 5 has no mix"),
        ("id", "ANN0", "line 5: This row's folder, ANN0, is also line 2's"),
        ("id", "../elsewhere", "line 5: The id"),
        ("seed", "soon", "line 5: In the column seed"),
        ("side_rat", "64", "misspelling of 'side_rate'"),
    ],
)
def test_every_row_is_checked_before_any_work(column, value, cause):
    jobs = study(2)
    jobs.loc[3, column] = value
    jobs.to_csv("jobs.csv", index=False)
    assert cause in refuses(*BATCH)


@pytest.mark.slow
def test_shards_share_the_jobs_and_keep_their_own_summaries():
    jobs = study(3)
    for shard in ("1/2", "2/2"):
        succeeds(*BATCH, "--shard", shard, "--jobs", 1)
    done = [pd.read_csv(f"separated/summary_{n}_of_2.csv")["id"].tolist() for n in (1, 2)]
    assert sorted(done[0] + done[1]) == sorted(jobs["id"])
    assert done[1] == ["ann1", "bob1"]


@pytest.mark.slow
def test_a_killed_batch_loses_nothing_and_a_second_run_completes_it():
    study(6, seconds=20)
    with subprocess.Popen([*COMMAND, *BATCH], start_new_session=True) as process:
        wait_for(finished)
        os.killpg(process.pid, signal.SIGKILL)
    assert_whole(early := finished())
    stems = {path: path.stat().st_mtime_ns for folder in early for path in folder.glob("*.wav")}
    report = succeeds(*BATCH)
    assert report["done"] > 0
    assert report["up_to_date"] >= len(early)
    assert stems == {path: path.stat().st_mtime_ns for path in stems}
    assert_whole(finished())
    assert len(listing(Path("separated"))) == 12 * 5 + 2  # the summary, and its hash


@pytest.mark.slow
def test_a_killed_local_worker_costs_no_job():
    study(6, seconds=20)
    with subprocess.Popen([*COMMAND, *BATCH, "--jobs", "2"], stdout=subprocess.DEVNULL) as process:
        wait_for(finished)
        max(
            psutil.Process(process.pid).children(), key=lambda child: child.memory_info().rss
        ).kill()
    assert process.returncode == 0
    assert len(finished()) == 12
    assert_whole(finished())


@pytest.mark.slow
def test_two_batches_aimed_at_one_folder_do_each_job_once():
    study(3)
    runs = [subprocess.Popen([*COMMAND, *BATCH, "--json"], stdout=subprocess.PIPE) for _ in "ab"]
    assert sum(json.loads(run.communicate()[0])["done"] for run in runs) == 6
    assert_whole(finished())


@pytest.fixture
def dask():
    """Starts `dask` commands, in a folder other than the batch's, and stops them afterwards."""
    Path("cluster").mkdir()
    with ExitStack() as stack:

        def start(*args):
            call = [sys.executable, "-m", "dask", *args, "--host", "127.0.0.1", "--no-dashboard"]
            call += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
            process = subprocess.Popen(call, cwd="cluster", stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


WORKER = ["worker", "--nthreads", "1", "--no-nanny"]


def scheduled(dask):
    """The scheduler, and the batch that uses it."""
    scheduler = dask("scheduler", "--port", "0")
    written = Path("cluster/scheduler.json")
    wait_for(lambda: written.exists() and written.read_text().endswith("}"))
    return scheduler, [*BATCH, "--scheduler", json.loads(written.read_text())["address"]]


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["scheduler", "worker"])
def test_a_batch_ends_when_its_dask_cluster_does(dask, monkeypatch, victim):
    study(6, seconds=20)
    scheduler, batch = scheduled(dask)
    doomed = {"scheduler": scheduler, "worker": dask(*WORKER)}[victim]
    monkeypatch.setattr("neurosep.jobs.runners._NEXT_WORKER_SECONDS", 1)
    monkeypatch.setattr("neurosep.jobs.runners._CONNECT_SECONDS", 5)
    with ThreadPoolExecutor() as background:
        background.submit(lambda: wait_for(finished) and doomed.kill())
        assert invoke(*batch)[0] == 1
    assert f"{victim} has gone" in Path("separated/summary.csv").read_text()


@pytest.mark.slow
def test_the_manuals_dask_commands_run(dask):
    """On this machine alone, so the fixture's address stands in for the head node's."""
    lines = [line for line in blocks("batches.md", "bash").splitlines() if "#" not in line[:1]]
    scheduler, worker, batch = (shlex.split(line, comments=True)[1:] for line in lines[-3:])
    study(1)
    assert scheduler == ["scheduler"]
    address = scheduled(dask)[1][-1]
    dask(worker[0], address, *WORKER[1:])
    assert succeeds(*batch[:-1], address)["done"] == 2


def test_a_worker_of_another_version_does_no_job(dask, monkeypatch):
    study(1)
    _, batch = scheduled(dask)
    dask(*WORKER)
    monkeypatch.setattr("neurosep.jobs.runners.__version__", "0.9")
    assert invoke(*batch)[0] == 1
    assert "but this batch uses 0.9" in Path("separated/summary.csv").read_text()
    assert not finished()


@pytest.mark.slow
def test_a_killed_dask_worker_loses_nothing(dask):
    study(6, seconds=20)
    _, batch = scheduled(dask)
    doomed = dask(*WORKER)
    with subprocess.Popen([*COMMAND, *batch], stdout=subprocess.DEVNULL) as process:
        wait_for(finished)
        doomed.kill()
        assert_whole(early := finished())
        dask(*WORKER)
    assert process.returncode == 0
    assert len(early) < len(finished()) == 12
    assert_whole(finished())
    assert succeeds(*batch)["up_to_date"] == 12
