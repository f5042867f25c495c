from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.electrodes import electrodes
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.reading import read_recording
from tests.files.writers import write_edf, write_eeglab
from tests.support import research_data

RATE, SECONDS = 64, 20
NAMES = ["Fz", "Cz", "Pz", "EXG1", "Erg1"]
SAMPLES = np.random.default_rng(0).integers(-999, 999, (len(NAMES), RATE * SECONDS))
SIGNALS = dict(zip(NAMES, SAMPLES, strict=True))
KEPT = np.r_[: 8 * RATE, 10 * RATE : SECONDS * RATE]  # two seconds are gone


def read(path, sound_seconds=None, wanted=None, **flags):
    return read_recording(InputFile.parse(str(path)), Excerpt(**flags), sound_seconds, wanted)


def assert_starts_at(recording, seconds):
    expected = SAMPLES[:3, round(seconds * RATE) :][:, : recording.data.shape[1]]
    np.testing.assert_allclose(1e6 * recording.data, expected, atol=0.01)


@pytest.fixture
def biosemi():
    """Trigger 7 at 2 s and 9 s, and 300 at 5 s, under status bits that change at 4 s."""
    status = np.where(np.arange(RATE * SECONDS) < 4 * RATE, 0x110000, 0x1C0000)
    for second, code in [(2, 7), (5, 300), (9, 7)]:
        status[second * RATE :][:5] += code
    return write_edf("s1.bdf", SIGNALS | {"Status": status}, SECONDS)


@pytest.fixture
def fif():
    info = mne.create_info(NAMES, RATE, ["eeg"] * 3 + ["eog", "misc"])
    raw = mne.io.RawArray(1e-6 * SAMPLES, info, first_samp=640, verbose="error")
    raw.info["bads"] = ["Cz"]
    names = ["Stimulus/S  1", "Response/R  1", "Stimulus/S  2"]
    raw.set_annotations(mne.Annotations([3, 4, 6], 0, names)).save("s1_raw.fif", verbose="error")
    return "s1_raw.fif"


def test_biosemis_auxiliary_inputs_are_left_out_unless_asked_for(biosemi):
    assert read(biosemi).names == ["Fz", "Cz", "Pz"]
    assert read(biosemi, channels="cz, 3-4").names == ["Cz", "Pz", "EXG1"]


def test_a_trial_is_found_by_its_trigger_under_biosemis_status_bits(biosemi):
    assert_starts_at(read(biosemi, 3, trigger="300"), 5)
    recording = read(biosemi, 3, trigger="7", occurrence=2, onset=-0.5)
    assert_starts_at(recording, 8.5)
    assert recording.data.shape == (3, 3 * RATE)


def test_annotations_count_from_the_first_sample_and_bad_channels_are_marked(fif):
    recording = read(fif, trigger="S2", duration=4)
    assert_starts_at(recording, 6)
    assert recording.marked_bad.tolist() == [False, True, False]


def test_channels_are_matched_by_name(fif):
    recording = read(fif, wanted=["PZ", "EEG Fz"])
    np.testing.assert_allclose(1e6 * recording.data, SAMPLES[[2, 0]], atol=0.01)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (
            {"trigger": "8"},
            r"does not occur\. The file's triggers are: '7' \(2×\), '300' \(1×\)\.$",
        ),
        ({"trigger": "7"}, r"occurs 2 times\. Give --occurrence"),
        ({"trigger": "7", "occurrence": 3}, "from 1 to 2"),
        ({"occurrence": 1}, "needs --trigger"),
        ({"eeg_rate": 128}, "at 64 Hz, not 128"),
        ({"onset": 25}, "runs from 0 to 20.00 s"),
        ({"onset": 15, "duration": 10}, "lasts 5.0 s .* less than the 10.0 s"),
        ({"sound_seconds": 12}, "lasts 20.0 s .* only 12.0 s.* --onset 0"),
        ({"channels": "Oz"}, r"no channel 'Oz'\. Its channels are Fz"),
        ({"wanted": ["Fz", "Oz", "T7"]}, "lacks channels .*: Oz, T7"),
    ],
)
def test_a_stretch_that_is_not_there_is_refused(biosemi, flags, cause):
    with pytest.raises(InputError, match=f"^s1.bdf: .*{cause}"):
        read(biosemi, **flags)


def test_an_ambiguous_trigger_is_refused(fif):
    with pytest.raises(InputError, match="'1' is ambiguous"):
        read(fif, trigger="1")


@pytest.mark.parametrize(
    "name",
    ["test.edf", "test.vhdr", "test_bdf_stim_channel.bdf", "test_bin_raw.fif", "test_raw_2021.set"],
)
def test_labs_own_files_give_what_mne_gives(name):
    path = research_data(f"formats/{name}")
    recording, raw = read(path), mne.io.read_raw(path, verbose="error")
    assert recording.rate == raw.info["sfreq"]
    assert len(recording.names) >= 3
    assert set(raw.get_channel_types(recording.names)) == {"eeg"}
    np.testing.assert_allclose(recording.data, raw.get_data(recording.names), rtol=1e-6)


def paused_edf():
    signals = {name: values[KEPT] for name, values in SIGNALS.items()}
    return write_edf("s.edf", signals, 18, [(12, b"go")], [*range(8), *range(10, 20)]), 1e6


def cleaned_eeglab():
    events = [("boundary", 8 * RATE + 0.5, 2.0 * RATE, 1), ("go", 10.0 * RATE + 1, 0.0, 1)]
    return write_eeglab("s.set", SAMPLES[:, KEPT], NAMES, RATE, events), 1e6


def headset_table(unit=1000):
    stamps = (1.7e9 + KEPT / RATE) * unit
    pd.DataFrame(SIGNALS).iloc[KEPT].assign(timestamps=stamps).to_csv("s.csv", index=False)
    return "s.csv", 1


def fieldtrip():
    labels = np.array(NAMES, object)
    savemat("s.mat", {"data": {"trial": SAMPLES[:, KEPT], "time": KEPT / RATE, "label": labels}})
    return "s.mat::data/trial", 1


@pytest.mark.parametrize(
    "write", [paused_edf, cleaned_eeglab, headset_table, lambda: headset_table(1), fieldtrip]
)
def test_a_gap_is_named_and_time_stays_true_across_it(write):
    path, scale = write()
    recording = read(path, SECONDS)
    assert recording.rate == RATE
    np.testing.assert_allclose(scale * recording.data[:, KEPT], SAMPLES[:3, KEPT], atol=0.01)
    assert "2.00 s of the stretch are missing, in 1 gap from 8.00 s" in recording.warnings[0]


@pytest.mark.parametrize("write", [paused_edf, cleaned_eeglab])
def test_a_trigger_after_a_gap_is_found_at_its_true_time(write):
    recording = read(write()[0], 3, trigger="go")
    assert_starts_at(recording, 12)
    assert not recording.warnings


def test_epochs_are_chosen_and_never_joined():
    epochs = SAMPLES.reshape(len(NAMES), 4, -1).swapaxes(1, 2)
    events = [("go", (5.0 * n + 1) * RATE + 1, 0.0, n + 1) for n in range(4)]
    path = write_eeglab("s.set", epochs, NAMES, RATE, events, first_time=-1.0)
    assert_starts_at(read(path, 4, trigger="go", occurrence=3), 11)
    with pytest.raises(InputError, match="holds 4 epochs"):
        read(path, SECONDS)
    with pytest.raises(InputError, match=r"The epoch lasts 4\.0 s"):
        read(path, 6, trigger="go", occurrence=1)


@pytest.mark.parametrize(
    "timing",
    [
        {"fs": RATE, "paddingStartSample": 2 * RATE},
        {"time": np.arange(RATE * SECONDS) / RATE - 2},
        {"sr": RATE, "times": 1000 * np.arange(RATE * SECONDS) / RATE - 2000},
    ],
)
def test_what_comes_before_time_zero_is_skipped(timing):
    savemat("s.mat", {"eeg": {"data": 1e-6 * SAMPLES[:3].T} | timing})
    assert_starts_at(read("s.mat::eeg/data", 18), 2)


@pytest.mark.parametrize(
    "montage", ["colin27_1005", "biosemi64", "biosemi256", "easycap-M1", "EGI_256", "easycap-M10"]
)
def test_a_montages_electrodes_are_told_from_other_inputs(montage):
    names = mne.channels.make_standard_montage(montage).ch_names
    others = ["COUNTER", "Right AUX", "DC1", "GyroX", "CQ_AF3", "Accel Channel 0", "Battery", "X1"]
    assert electrodes(others + names, range(len(names) + 8)) == ([*range(8, len(names) + 8)], True)


def test_a_faster_channel_is_left_out_and_does_not_set_the_rate():
    sound = np.arange(8 * RATE * SECONDS) % 50
    recording = read(write_edf("s.edf", SIGNALS | {"Oz": sound}, SECONDS))
    assert (recording.rate, recording.left_out) == (RATE, ["EXG1", "Erg1", "Oz"])
    assert_starts_at(recording, 0)


def test_openbcis_text_gives_its_electrodes_alone():
    table = pd.DataFrame({f"EXG Channel {n}": SAMPLES[n] for n in range(3)})
    table.insert(0, "Sample Index", np.arange(len(table)) % 256)
    table["Accel Channel 0"] = SAMPLES[4]
    with Path("s.txt").open("w") as file:
        file.write("%OpenBCI Raw EXG Data\n%Number of channels = 3\n")
        file.write(table.to_csv(index=False).replace(",", ", "))
    np.testing.assert_array_equal(read("s.txt", eeg_rate=RATE).data, SAMPLES[:3])


@pytest.mark.parametrize(
    "disturbances",
    [
        [(0, SECONDS * RATE, 0xFF00)],  # inputs that idle high
        [(2 * RATE + 3, 2, 0x100)],  # a button, pressed and let go during the first trigger
        [(5 * RATE, 1, 7), (5 * RATE + 1, 8, 15)],  # another code, whose last line comes late
        [(5 * RATE, 8, 15), (5 * RATE + 8, 1, 7)],  # or goes early
    ],
)
def test_a_disturbed_trigger_line_makes_no_phantom_event(disturbances):
    status = np.zeros(RATE * SECONDS, int)
    for start, length, code in [(2 * RATE, 8, 7), (9 * RATE, 8, 7), *disturbances]:
        status[start:][:length] |= code
    path = write_edf("s.bdf", SIGNALS | {"Status": status}, SECONDS)
    assert_starts_at(read(path, 3, trigger="7", occurrence=2), 9)


def test_numeric_codes_and_latin_1_notes_are_triggers():
    events = [(21.0, 3.0 * RATE + 1, 0.0, 1), (210.0, 5.0 * RATE + 1, 0.0, 1)]
    assert_starts_at(read(write_eeglab("s.set", SAMPLES, NAMES, RATE, events), 3, trigger="21"), 3)
    path = write_edf("s.edf", SIGNALS, SECONDS, [(4, "Hörprobe".encode("latin-1"))])
    assert_starts_at(read(path, 3, trigger="Hörprobe"), 4)
