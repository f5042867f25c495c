"""Nothing of the user's is lost, and nothing wrong passes for a result."""

import errno
import os
import resource
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

from neurosep.files.results.transaction import Transaction
from neurosep.files.tables.features import FeatureTables
from tests.files.writers import write_brainvision
from tests.support import COMMAND, blobs, in_process_of_its_own, listing, refuses, succeeds, trial

CLUSTER = ["cluster", "t.csv", "-k", "3", "-o", "out"]
TRAIN = ["train", "trials.csv", "--eeg-rate", "64", "-o", "d.npz"]
BATCH = ["batch", "jobs.csv", "--iterations", "2", "--jobs", "1"]


@pytest.fixture(autouse=True)
def inputs(stems):
    pd.DataFrame(blobs()[0], columns=list("abc")).to_csv("t.csv", index=False)
    for name, array in zip(["eeg.npy", "heard.npy"], trial(30, 0), strict=True):
        np.save(name, array)
    Path("trials.csv").write_text("eeg,stimulus\neeg.npy,heard.npy\n")
    Path("jobs.csv").write_text("id,mix,side\none,mix.wav,low.npy\n")


def test_a_table_that_is_edited_during_the_run_is_refused(monkeypatch):
    read = FeatureTables.__init__

    def read_and_edit(tables, paths):
        read(tables, paths)
        os.utime("t.csv", (0, 0))

    monkeypatch.setattr(FeatureTables, "__init__", read_and_edit)
    assert "t.csv: The file changed during the run" in refuses(*CLUSTER)


def test_an_edited_marker_file_of_another_name_outdates_the_result():
    succeeds(*TRAIN)
    eeg = trial(10, 1)[0].T
    names = [f"E{n}" for n in range(1, 7)]
    command = ["separate", "mix.wav", "--eeg", "s.vhdr", "--decoder", "d.npz", "--trigger", "S1"]
    statuses = []
    for sample in (64, 64, 128):
        write_brainvision("s.vhdr", eeg, names, 64, [("Stimulus", "S  1", sample)])
        statuses.append(succeeds(*command, "--iterations", 2, "--overwrite")["status"])
    assert statuses == ["done", "up to date", "done"]


def test_a_damaged_output_is_not_up_to_date():
    command = ["separate", "mix.wav", "--side", "low.npy", "--iterations", 2, "-o", "out"]
    succeeds(*command)
    whole = Path("out/target.wav").read_bytes()
    Path("out/target.wav").write_bytes(whole[:-4000] + bytes(4000))
    assert "edited or damaged (target.wav)" in refuses(*command)
    assert succeeds(*command, "--overwrite")["status"] == "done"
    assert Path("out/target.wav").read_bytes()[-4000:] == whole[-4000:]


def test_a_users_file_beside_a_decoder_is_kept():
    Path("d.png").write_text("mine")
    assert "d.png that neurosep did not write" in refuses(*TRAIN, "--plot", "--overwrite")


def test_two_trainings_at_once_leave_the_files_of_one():
    calls = [[*COMMAND, *TRAIN, "--lags", f"0,{last}", "--overwrite"] for last in (125, 250)]
    runs = [subprocess.Popen(call, stdout=subprocess.DEVNULL) for call in calls]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(pd.read_csv("d_pattern.csv")) == len(np.load("d.npz")["weights"])
    assert not list(Path().glob(".*"))


def test_a_summary_with_the_users_notes_is_kept():
    succeeds(*BATCH)
    summary = Path("separated/summary.csv")
    summary.write_text(summary.read_text().replace("done", "done: sounds odd"))
    assert "has been edited" in refuses(*BATCH)


@pytest.mark.slow
def test_an_id_that_is_given_to_another_job_replaces_nothing_unasked():
    succeeds(*BATCH)
    before = listing(Path("separated/one"))
    Path("jobs.csv").write_text("id,mix,side\none,mix.wav,high.npy\n")
    assert "--overwrite" in in_process_of_its_own(*BATCH).stderr
    assert listing(Path("separated/one")) == before


def test_a_batch_finds_an_unwritable_folder_before_it_starts():
    assert "t.csv" in refuses(*BATCH, "-o", "t.csv/study")


def huge_hdf5(shape):
    with h5py.File("huge.h5", "w") as file:
        file.create_dataset("x", shape, "f8", chunks=True)


def huge_model():
    with (
        zipfile.ZipFile("huge.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("weights.npy", "w") as file,
    ):
        for _ in range(21):
            file.write(bytes(10**7))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "words", "limit"),
    [
        (
            lambda: huge_hdf5((20_000, 40_000)),
            "separate mix.wav --side huge.h5",
            "side rows, which is past the limit of 1,100",
        ),
        (
            lambda: huge_hdf5((9_000, 100_000)),
            "decode huge.h5 --decoder d.npz -o h.npy",
            "EEG channels, which is past the limit of 512",
        ),
        (
            huge_model,
            "decode eeg.npy --decoder huge.npz -o h.npy",
            "MB in a decoder, which is past the limit of 200",
        ),
    ],
)
def test_a_limit_is_met_before_the_memory_is_taken(make, words, limit):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))

    succeeds(*TRAIN)
    make()
    done = in_process_of_its_own(*words.split(), preexec_fn=cap)
    assert limit in done.stderr


def test_links_that_go_in_circles_do_not_hide_the_only_array():
    with h5py.File("h.h5", "w") as file:
        file["group/side"] = np.load("low.npy")
        for name in "abcdef":
            file["group"][name] = file["group"]
    assert succeeds("separate", "mix.wav", "--side", "h.h5", "--iterations", 2)["side_rows"] == 1


def test_a_file_name_in_latin_1_is_an_ordinary_name():
    name = Path("t.csv").rename(os.fsdecode("Hörer.csv".encode("latin-1")))
    done = in_process_of_its_own("cluster", name, "-k", 3)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_folder_is_no_name_for_a_decoder():
    assert "is a folder" in refuses(*TRAIN, "-o", ".")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("redirection", "status"), [(">/dev/full", 1), (">&-", 0), ("2>/dev/full", 0), ("2>&-", 0)]
)
def test_a_full_or_closed_stream_costs_no_result(redirection, status):
    call = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, *CLUSTER]
    done = subprocess.run(call, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, status)
    assert succeeds(*CLUSTER)["status"] == "up to date"


@pytest.mark.slow
def test_a_run_says_that_it_waits_for_another():
    with Transaction(Path("out"), "report.json").sole_use():
        run = subprocess.Popen([*COMMAND, *CLUSTER], stderr=subprocess.PIPE, text=True)
        assert "waiting for another run" in run.stderr.readline()
    run.communicate()
    assert run.returncode == 0


def test_a_file_system_without_locks_serves_too(monkeypatch):
    def no_locks(*args, **options):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(FileLock, "acquire", no_locks)
    assert succeeds(*CLUSTER)["k"] == 3
    assert not list(Path("out").glob(".*"))
