"""Recordings with pauses and losses, in every format that can state them.

Each sample holds its own true number, so a trial's first sample shows where it was cut.
"""

import shutil
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import mne
import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosep.files.arrays.stamps import fit_timeline
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.reading import read_recording
from tests.files.writers import write_brainvision, write_edf, write_eeglab, write_xdf, xdf_stream
from tests.support import succeeds

RATE, SECONDS, TRIAL_SECONDS = 100, 120, 6
NAMES = ["Fz", "Cz"]
STEM = "set/sub-01/eeg/sub-01_task-a"


class Session(NamedTuple):
    kept: np.ndarray  # the true number of each stored sample
    starts: np.ndarray  # the stored sample at which each trial starts

    @property
    def data(self):
        return np.array([self.kept, -self.kept], float)

    @property
    def gaps(self):
        """The stored sample after each, and how many are missing there."""
        lost = np.diff(self.kept) - 1
        return [(at + 1, lost[at]) for at in np.flatnonzero(lost)]


def session(seed, unit):
    """Pauses of some seconds between the trials, and losses of a few units anywhere."""
    rng, is_kept = np.random.default_rng(seed), np.ones(SECONDS * RATE // unit, bool)
    onsets = (np.arange(4) * 28 + rng.uniform(10, 14, 4)) * RATE
    for onset in onsets[rng.random(4) < 0.6]:
        is_kept[int(onset - 8 * RATE) // unit :][: rng.integers(RATE, 6 * RATE) // unit] = False
    for at in rng.integers(2, len(is_kept) - 8 * RATE // unit, rng.integers(0, 5)):
        is_kept[at : at + max(1, rng.integers(2, 40) // unit)] = False
    kept = np.flatnonzero(is_kept.repeat(unit))
    return Session(kept, np.searchsorted(kept, onsets))


def as_brainvision(made):
    def date(at):
        moment = datetime(2024, 1, 1) + timedelta(seconds=made.kept[at] / RATE)
        return moment.strftime("%Y%m%d%H%M%S%f")

    markers = [("New Segment", "", at, date(at)) for at in [0, *dict(made.gaps)]]
    markers += [("Stimulus", "go", at) for at in made.starts]
    write_brainvision(f"{STEM}_eeg.vhdr", made.data, NAMES, RATE, markers)
    for part in ("samples.eeg", "markers.vmrk"):
        shutil.move(part, Path(STEM).parent)
    return f"{STEM}_eeg.vhdr"


def as_eeglab(made):
    events = [("boundary", at + 0.5, float(missing), 1) for at, missing in made.gaps]
    events += [("go", at + 1.0, 0.0, 1) for at in made.starts]
    return write_eeglab(f"{STEM}_eeg.set", made.data, NAMES, RATE, events)


def as_edf(made, suffix=".edf"):
    starts, signals = (made.kept[::RATE] / RATE).tolist(), dict(zip(NAMES, made.data, strict=True))
    notes = [(made.kept[at] / RATE, b"go") for at in made.starts]
    return write_edf(f"{STEM}_eeg{suffix}", signals, len(starts), notes, starts)


def as_bdf(made):
    return as_edf(made, ".bdf")


def as_xdf(made, chunk=1):
    stamps = 900 + made.kept[chunk - 1 :: chunk].repeat(chunk) / RATE
    eeg = xdf_stream(1, "amp", "EEG", RATE, NAMES, stamps, made.data.T, 40)
    times = 900 + made.kept[made.starts] / RATE
    return write_xdf(
        f"{STEM}_eeg.xdf", eeg, xdf_stream(2, "m", "Markers", 0, ["m"], times, ["go"] * 4, 0)
    )


def as_xdf_in_chunks(made):
    return as_xdf(made, chunk=10)


def as_fif(made):
    """MNE keeps a loss as zeros, so its stored samples are in true time."""
    data = np.zeros((2, SECONDS * RATE))
    data[:, made.kept] = 1e-6 * made.data
    raw = mne.io.RawArray(data, mne.create_info(NAMES, RATE, "eeg"), verbose="error")
    for at, missing in made.gaps:
        raw.annotations.append((made.kept[at] - missing) / RATE, missing / RATE, "BAD_ACQ_SKIP")
    raw.annotations.append(made.kept[made.starts] / RATE, 0, "go")
    raw.save(f"{STEM}_eeg.fif", verbose="error")
    return f"{STEM}_eeg.fif"


def as_table(made):
    line = np.isin(np.arange(len(made.kept)), made.starts) * 7
    columns = {"time": made.kept / RATE, "Fz": made.kept % 2, "Cz": made.kept % 3, "trigger": line}
    pd.DataFrame(columns).to_csv("eeg.csv", index=False)
    return "eeg.csv"


def assert_begins_at(sample, path, **flags):
    found = read_recording(InputFile(Path(path)), Excerpt(duration=TRIAL_SECONDS, **flags))
    assert abs(found.start * RATE - sample) <= 1
    if not path.endswith(".csv"):
        good = np.ones(found.data.shape[1], bool) if found.marked is None else ~found.marked
        held = found.data[0] * (1e6 if found.is_in_volts else 1)
        assert np.abs(held - sample - np.arange(len(held)))[good].max() <= 1


UNITS = {as_brainvision: 1, as_eeglab: 1, as_fif: 1, as_xdf: 1, as_table: 1}
UNITS |= {as_edf: RATE, as_bdf: RATE, as_xdf_in_chunks: 10}  # They lose whole records or chunks.


@pytest.mark.slow
@pytest.mark.parametrize("write", UNITS)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_every_trial_is_found_within_a_sample_of_its_sound(write, seed):
    shutil.rmtree("set", ignore_errors=True)
    Path(STEM).parent.mkdir(parents=True)
    made = session(seed, UNITS[write])
    path, true_starts = write(made), made.kept[made.starts]
    for number, sample in enumerate(true_starts, 1):
        assert_begins_at(
            sample, path, trigger="7" if write is as_table else "go", occurrence=number
        )
    if write is as_table:
        return

    sf.write("set/a.wav", np.sin(np.arange(TRIAL_SECONDS * 8000)), 8000)
    onsets = (true_starts if write is as_fif else made.starts) / RATE
    events = pd.DataFrame({"onset": onsets, "duration": 0, "stim_file": "a.wav"})
    events.to_csv(f"{STEM}_events.tsv", sep="\t", index=False)
    succeeds("trials", "set", "--overwrite")
    for sample, onset in zip(true_starts, pd.read_csv("trials.csv")["onset"], strict=True):
        assert_begins_at(sample, path, onset=onset)


@pytest.mark.parametrize("source", ["sidecar", "marker"])
def test_a_bad_stretch_covers_its_stored_samples_across_a_pause(source):
    Path(STEM).parent.mkdir(parents=True)
    made = Session(np.r_[:2000, 2700:6000], np.array([0]))
    path = as_brainvision(made)
    if source == "sidecar":
        Path(f"{STEM}_events.tsv").write_text("onset\tduration\ttrial_type\n18\t5\tBAD_sneeze\n")
    else:
        with Path(STEM).with_name("markers.vmrk").open("a") as markers:
            markers.write("Mk9=Bad Interval,Userdefined,1801,500,0\n")
    marked = read_recording(InputFile(Path(path)), Excerpt()).marked
    assert np.flatnonzero(marked).tolist() == list(range(1800, 3000))


@given(st.integers(0, 2**32), st.sampled_from([1, 4, 12, 32]), st.sampled_from([0.0005, 0.003]))
def test_losses_show_through_jitter_and_stalls_do_not(seed, chunk, jitter):
    rng, rate = np.random.default_rng(seed), 250 * 1.0002
    chunks = np.arange(30_000 // chunk)
    lost = np.isin(chunks * chunk // 48, 40 * rng.choice(np.arange(1, 14), 3, replace=False))
    kept = (chunks[~lost, None] * chunk + np.arange(chunk)).ravel()
    arrivals = kept[chunk - 1 :: chunk] / rate + rng.exponential(jitter, np.sum(~lost))
    arrivals[rng.integers(len(arrivals) - 1000 // chunk)] += 0.4  # which holds up those behind it
    found = fit_timeline(7000 + np.maximum.accumulate(arrivals).repeat(chunk))
    assert 1 / found.period == pytest.approx(rate, rel=2e-5)
    errors = np.abs(found.times - 7000 - kept / rate) * rate
    assert np.quantile(errors, 0.98) < 1.5
    assert abs(sum(gap.missing for gap in found.gaps) - chunk * lost.sum()) <= 1


def test_stamps_that_go_back_are_a_gap_of_unknown_length():
    assert fit_timeline(np.r_[50:60:0.01, 20:30:0.01]).gaps == [(1000, None)]
    assert fit_timeline(np.full(100, 5.0)) is None
