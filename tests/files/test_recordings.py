from pathlib import Path

import mne
import numpy as np
import pytest

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.reading import read_recording
from tests.support import research_data

RATE, SECONDS = 64, 20
NAMES = ["Fz", "Cz", "Pz", "EXG1", "Erg1"]
SAMPLES = np.random.default_rng(0).integers(-999, 999, (len(NAMES), RATE * SECONDS))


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
    count, most = len(NAMES) + 1, 2**23 - 1
    head = [("", 160), ("01.01.20", 8), ("00.00.00", 8), (256 * (count + 1), 8), ("24BIT", 44)]
    head += [(SECONDS, 8), (1, 8), (count, 4), *((name, 16) for name in [*NAMES, "Status"])]
    each = [("", 80), ("uV", 8), *[(-most, 8), (most, 8)] * 2, ("", 80), (RATE, 8), ("", 32)]
    fields = head + [field for field in each for _ in range(count)]
    records = np.vstack([SAMPLES, status]).reshape(count, SECONDS, RATE).swapaxes(0, 1)
    data = np.ascontiguousarray(records, "<i4").view(np.uint8).reshape(-1, 4)[:, :3]
    text = "".join(str(value).ljust(width) for value, width in fields)
    Path("s1.bdf").write_bytes(b"\xffBIOSEMI" + text.encode() + data.tobytes())
    return "s1.bdf"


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
        ({"trigger": "8"}, r"does not occur; the file's triggers: '7' \(2×\), '300' \(1×\)$"),
        ({"trigger": "7"}, "occurs 2×; give --occurrence"),
        ({"trigger": "7", "occurrence": 3}, "from 1 to 2"),
        ({"occurrence": 1}, "needs --trigger"),
        ({"eeg_rate": 128}, "at 64 Hz, not 128"),
        ({"onset": 25}, "runs from 0 to 20.00 s"),
        ({"onset": 15, "duration": 10}, "lasts 5.00 s"),
        ({"sound_seconds": 12}, "lasts 20.00 s .* 12.00 s is needed"),
        ({"channels": "Oz"}, "no channel 'Oz'; its channels are Fz"),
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
