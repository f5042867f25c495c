"""These tests use real LSL streams, on the loopback."""

import time
import uuid
from pathlib import Path

import mne
import numpy as np
import pylsl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from neurosep.files.recordings.brainvision import growing_header
from neurosep.lab.clock import SoundClock
from neurosep.lab.feeds import MarkerFeed
from neurosep.lab.publisher import Publisher
from neurosep.lab.receiver import Receiver
from neurosep.lab.streams import find_stream
from tests.support import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def name():
    return uuid.uuid4().hex[:8]


def outlet(name, source_id, kind="EEG", rate=256, form="float32"):
    return pylsl.StreamOutlet(pylsl.StreamInfo(name, kind, 1, rate, form, source_id))


def values(receiver, senders, seconds):
    """Return all that is received while each outlet sends its own value."""
    received, deadline = set(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        for value, sender in senders.items():
            sender.push_sample([value])
        received |= set(receiver.pull()[0].ravel())
        time.sleep(0.03)
    return received


@pytest.mark.parametrize("ids", [("A", "B"), ("", ""), ("same", "same")])
def test_another_headset_never_takes_the_place_of_one_that_pauses_or_goes(name, ids):
    ours = {1: outlet(name, ids[0])}
    receiver = Receiver(find_stream(name, "eeg"))
    theirs = outlet(name, ids[1])
    wait_for(lambda: values(receiver, ours, 0.2))
    assert values(receiver, {2: theirs}, 4) <= {1}
    ours.clear()
    assert not values(receiver, {2: theirs}, 2)
    again = outlet(name, ids[0])
    assert wait_for(lambda: values(receiver, {2: theirs, 3: again}, 0.2)) == {3}
    assert bool(receiver.warnings) == (not ids[0])


def test_an_amplifier_that_restarts_at_another_rate_is_told_of_until_it_is_put_right(name):
    amplifier = outlet(name, "A")
    receiver = Receiver(find_stream(name, "eeg"))
    del amplifier
    amplifier = outlet(name, "A", rate=500)
    assert wait_for(lambda: values(receiver, {1: amplifier}, 0.2) or receiver.warnings)
    assert "change in its sampling rate" in receiver.warnings[0]
    amplifier = outlet(name, "A")
    assert wait_for(lambda: values(receiver, {2: amplifier}, 0.2)) == {2}


def test_among_one_devices_streams_the_type_decides(name):
    kinds = {"ACC": (52, "float32"), "EEG": (256, "float32"), "Markers": (0, "string")}
    outlets = [outlet(name, "A", kind, *form) for kind, form in kinds.items()]
    wait_for(lambda: len(pylsl.resolve_byprop("name", name, len(outlets), 1)) == len(outlets))
    assert [find_stream(name, role).type() for role in ("eeg", "markers")] == ["EEG", "Markers"]
    assert Publisher("ab").source_id != Publisher("ab").source_id


@pytest.mark.parametrize(
    ("form", "sent", "text"), [("string", b"attend M\xe4rz", "attend März"), ("int32", 12, "12")]
)
def test_markers_keep_their_text_and_their_time(name, form, sent, text):
    sender, clock = outlet(name, "A", "Markers", 0, form), SoundClock(8000)
    feed = MarkerFeed(Receiver(find_stream(name, "markers")), clock)
    clock.note(0, time.perf_counter())
    sender.push_sample([sent], pylsl.local_clock() + 30)
    (marker,) = wait_for(lambda: feed.take(0))
    assert marker == (pytest.approx(30, abs=0.5), text) and not feed.warnings


UNITS = {"": 1e-6, "volts": 1, "mV": 1e-3, "Microvolts": 1e-6, "μV": 1e-6, "g,\n": 1}


@given(st.text(), st.sampled_from(list(UNITS)))
@example("[Comment]", "volts")
@example("a,b\nCh2=c", "mV")
def test_a_header_opens_in_mne_whatever_the_stream_calls_its_channels(label, unit):
    np.full(2, 3, "<f4").tofile("eeg.eeg")
    header = growing_header("eeg.eeg", 64, [label, "last, and least"], ["", unit])
    Path("eeg.vhdr").write_text(header, "utf-8")
    raw = mne.io.read_raw_brainvision("eeg.vhdr", verbose="error")
    assert raw.ch_names[1] == "last, and least"
    np.testing.assert_allclose(raw.get_data()[:, 0], [3e-6, 3 * UNITS[unit]])
