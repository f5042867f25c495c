"""Recordings that were paused, cut, joined, renamed or copied in part."""

import shutil
from pathlib import Path

import mne
import numpy as np
import pytest
from scipy.io import loadmat, savemat

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.lab_formats import describe_recording
from neurosep.files.recordings.reading import read_recording
from tests.files.writers import write_brainvision, write_edf, write_eeglab

RATE, NAMES = 64, ["Fz", "Cz", "Pz"]
SAMPLES = np.random.default_rng(1).integers(100, 999, (3, 20 * RATE))
SIGNALS = dict(zip(NAMES, SAMPLES, strict=True))
CUT = 12 * RATE


def read(path, **flags):
    return read_recording(InputFile(Path(path)), Excerpt(**flags))


def assert_holds(data, expected):
    np.testing.assert_allclose(1e6 * data, expected, atol=0.01)


def eeglab(kind, length):
    other = "go" if isinstance(kind, str) else 7.0
    events = [(other, RATE + 1.0, 0.0, 1), (kind, CUT + 0.5, length, 1)]
    return write_eeglab("s.set", SAMPLES, NAMES, RATE, events)


def brainvision(*dates, kind="New Segment", text=""):
    markers = [("New Segment", "", 0, *dates[:1]), (kind, text, CUT, *dates[1:])]
    return write_brainvision("s.vhdr", SAMPLES, NAMES, RATE, [*markers, ("Comment", "Tür", RATE)])


def fif(text, seconds, samples=SAMPLES):
    raw = mne.io.RawArray(1e-6 * samples, mne.create_info(NAMES, RATE, "eeg"), verbose="error")
    raw.set_annotations(mne.Annotations([12], [seconds], [text]), emit_warning=False)
    raw.save("s_raw.fif", verbose="error")
    return "s_raw.fif"


def restarted_biosemi():
    status = np.where(np.arange(20 * RATE) // RATE == 12, 1 << 16, 0)
    return write_edf("s.bdf", SIGNALS | {"Status": status}, 20)


def edf_that_calls_itself_continuous():
    path = Path(write_edf("s.edf", SIGNALS, 20, starts=[*range(12), *range(22, 30)]))
    path.write_bytes(path.read_bytes().replace(b"EDF+D", b"EDF+C"))
    return path


@pytest.mark.parametrize(
    "write",
    [
        lambda: eeglab("boundary", np.nan),
        lambda: eeglab("boundary", np.empty(0)),
        lambda: eeglab("boundary", 1.0),
        lambda: eeglab(-99.0, 0.0),
        brainvision,
        lambda: brainvision("20240301100000000000", "20240301100000000000"),
        lambda: brainvision(kind="Comment", text="boundary"),
        lambda: fif("BAD boundary", 0),
        lambda: fif("EDGE boundary", 0),
        lambda: fif("BAD_ACQ_SKIP", 0),
        lambda: fif("boundary", 10),  # clipped at the end
        restarted_biosemi,
        lambda: write_edf("s.edf", SIGNALS, 20, [(14, b"boundary")], [0, *range(3, 22)]),
    ],
)
def test_a_gap_of_unknown_length_is_refused_and_either_side_of_it_read(write):
    path = write()
    with pytest.raises(InputError, match=r"unknown length at 1[24]\.000 s.*--duration") as refusal:
        read(path)
    at = 14 if "14.000" in str(refusal.value) else 12
    assert_holds(read(path, onset=at - 5, duration=5).data, SAMPLES[:, CUT - 5 * RATE : CUT])
    assert_holds(read(path, onset=at).data, SAMPLES[:, CUT:])


def test_an_onset_cannot_count_from_a_trigger_across_such_a_gap():
    with pytest.raises(InputError, match="unknown length"):
        read(eeglab("boundary", np.nan), trigger="go", onset=13, duration=3)


@pytest.mark.parametrize(
    "write",
    [
        lambda: eeglab("boundary", 10.0 * RATE),
        lambda: eeglab(-99.0, 10.0 * RATE),
        lambda: brainvision("20240301235950000000", "20240302000012000000"),
        edf_that_calls_itself_continuous,
    ],
)
def test_a_gap_that_outlasts_what_follows_keeps_its_length(write):
    path = write()
    assert_holds(read(path).data[:, 22 * RATE :], SAMPLES[:, CUT:])
    assert_holds(read(path, onset=21).data[:, RATE:], SAMPLES[:, CUT:])
    assert read(path, duration=13).data.shape == (3, 13 * RATE)
    with pytest.raises(InputError, match=r"10\.00 s of the stretch are missing"):
        read(path, onset=11, duration=12)


def test_the_zeros_of_a_skipped_acquisition_are_bridged():
    is_there = np.arange(20 * RATE) // RATE != 12
    recording = read(fif("BAD_ACQ_SKIP", 1, SAMPLES * is_there))
    assert_holds(recording.data[:, is_there], SAMPLES[:, is_there])
    assert 1e6 * recording.data.min() > 99
    assert "1.00 s of the stretch are missing" in recording.warnings[0]


@pytest.mark.parametrize(("kind", "name"), [("bdf", "s.edf"), ("edf", "s.bdf"), ("edf", "s.set")])
def test_a_misnamed_file_is_refused_with_its_right_name(kind, name):
    Path(write_edf(f"s.{kind}", SIGNALS, 20)).rename(name)
    with pytest.raises(InputError, match=rf"\.{kind} file; rename it"):
        read(name)


def test_brainvision_files_that_were_renamed_together_are_read_and_hashed():
    brainvision()
    for old in map(Path, ["s.vhdr", "samples.eeg", "markers.vmrk"]):
        old.rename(old.with_stem("new"))
    assert_holds(read("new.vhdr", trigger="Tür", duration=2).data, SAMPLES[:, RATE : 3 * RATE])
    entries = describe_recording("eeg", InputFile(Path("new.vhdr"))).values()
    assert {entry["path"] for entry in entries} == {"new.vhdr", "new.eeg", "new.vmrk"}


def test_two_candidates_for_a_part_or_none_are_refused():
    shutil.copy(brainvision(), "new.vhdr")
    Path("new.eeg").write_bytes(Path("samples.eeg").read_bytes()[::-1])
    with pytest.raises(InputError, match=r"new\.eeg is there too .* may have been renamed"):
        read("new.vhdr", duration=2)
    Path("markers.vmrk").unlink()
    with pytest.raises(InputError, match=r"markers\.vmrk, which is missing"):
        read("s.vhdr", duration=2)


@pytest.mark.parametrize(("points", "lost"), [(f"\nDataPoints={20 * RATE}", 120), ("", 124)])
def test_vectorized_samples_are_refused_if_cut(points, lost):
    header = Path(brainvision())
    header.write_text(header.read_text().replace("MULTIPLEXED", "VECTORIZED" + points))
    stored = SAMPLES.astype("<f4").tobytes()
    Path("samples.eeg").write_bytes(stored)
    assert_holds(read(header, duration=2).data, SAMPLES[:, : 2 * RATE])
    Path("samples.eeg").write_bytes(stored[:-lost])
    with pytest.raises(InputError, match="cut short"):
        read(header, duration=2)


def test_eeglabs_samples_are_found_if_renamed_and_refused_if_cut():
    content = loadmat(eeglab("stop", 0.0), appendmat=False)["EEG"]
    content["data"][0, 0] = np.array(["old.fdt"])
    savemat("s.set", {"EEG": content}, appendmat=False)
    stored = SAMPLES.T.astype("<f4").tobytes()
    Path("s.fdt").write_bytes(stored)
    assert_holds(read("s.set").data, SAMPLES)
    Path("s.fdt").write_bytes(stored[:-120])
    with pytest.raises(InputError, match="cut short"):
        read("s.set", duration=2)
