from pathlib import Path

import numpy as np
import pytest
import pyxdf

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.reading import read_clock, read_recording
from tests.files.writers import write_xdf, xdf_stream
from tests.support import research_data

RATE = 100


def write(*extra):
    """Each sample holds its own time. Half a second is lost, and the markers have another clock."""
    times = np.delete(np.arange(60 * RATE) / RATE, slice(2000, 2050))
    eeg = xdf_stream(1, "amp", "EEG", RATE, ["Cz", "Fz"], 500 + times, np.c_[times, -times], 77)
    markers = xdf_stream(2, "cues", "Markers", 0, ["m"], [510, 540], ["go", "go"], -3000)
    write_xdf("s.xdf", eeg, markers, *extra)


@pytest.mark.parametrize(("occurrence", "time"), [(1, 10), (2, 40)])
def test_a_marker_finds_its_sample_across_clocks_and_lost_samples(occurrence, time):
    write()
    excerpt = Excerpt(trigger="go", occurrence=occurrence, duration=15)
    recording = read_recording(InputFile(Path("s.xdf")), excerpt)
    assert (recording.names, recording.rate) == (["Cz", "Fz"], pytest.approx(RATE))
    np.testing.assert_allclose(recording.data[0], time + np.arange(15 * RATE) / RATE, atol=1e-3)
    assert (recording.marked is not None) == (occurrence == 1)


def test_of_two_amplifiers_one_must_be_named_and_damage_gets_a_message():
    write(
        xdf_stream(
            3, "other", "EEG", RATE, ["Pz"], 500 + np.arange(200) / RATE, np.ones((200, 1)), 0
        )
    )
    with pytest.raises(InputError, match=r"1 \(amp, 2 channels\), 3 \(other, 1"):
        read_recording(InputFile(Path("s.xdf")), Excerpt())
    assert read_recording(InputFile(Path("s.xdf"), "other"), Excerpt()).names == ["Pz"]
    Path("s.xdf").write_bytes(b"XDF?" + bytes(99))
    with pytest.raises(InputError, match="damaged"):
        read_recording(InputFile(Path("s.xdf")), Excerpt())


def test_a_real_file_gives_the_samples_that_follow_its_marker():
    path = research_data("formats/ssvep_example.xdf")
    streams = {each["info"]["type"][0]: each for each in pyxdf.load_xdf(path)[0]}
    eeg, markers = streams.pop("EEG"), max(streams.values(), key=lambda x: len(x["time_stamps"]))
    name = markers["time_series"][0][0]
    excerpt = Excerpt(trigger=name, occurrence=1, duration=2, channels="1-3")
    recording = read_recording(InputFile(path), excerpt)
    # pyxdf takes a chunk's shared stamp for its middle sample's, and we take it for its last one's.
    middle = np.abs(eeg["time_stamps"] - markers["time_stamps"][0]).argmin()
    (first,) = np.flatnonzero((eeg["time_series"][:, :3] == recording.data[:, 0]).all(axis=1))
    assert 0 < first - middle <= 5 and recording.marked is None
    assert recording.rate == pytest.approx(eeg["info"]["effective_srate"], rel=1e-5)
    assert read_clock(InputFile(path))[1] == []
