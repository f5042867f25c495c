"""These tests stand in for PortAudio, to give what drivers give on other systems."""

import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from neurosep.lab import devices
from tests.cli.listener import attend_to_the_left
from tests.support import refuses


class Stream:
    latency, active = (0.03, 0.09), False

    def __init__(self, *settings, callback):
        Stream.callback = staticmethod(callback)

    def start(self):
        if Stream.is_busy:
            raise RuntimeError("Device unavailable")

    def stop(self):
        pass

    close = stop


@pytest.fixture
def portaudio(monkeypatch):
    found = {"index": 0, "name": "USB", "default_samplerate": 8000, "hostapi": 0}
    found |= {"max_input_channels": 2, "max_output_channels": 2}
    library = SimpleNamespace(Stream=Stream, PortAudioError=RuntimeError, driver="ALSA")
    library.query_devices = lambda *_: found
    library.query_hostapis = lambda _: {"name": library.driver}
    monkeypatch.setattr(devices, "_sounddevice", lambda: library)
    monkeypatch.setattr(Stream, "is_busy", False, raising=False)
    return library


@pytest.mark.parametrize(
    ("driver", "now", "at_the_converter", "ahead"),
    [("ALSA", 50, 50.4, 0.4), ("ALSA", 0, 0, 0.09), ("Windows DirectSound", 50, 50, 0.09)],
)
def test_a_driver_without_times_is_timed_by_its_latency(
    portaudio, monkeypatch, driver, now, at_the_converter, ahead
):
    portaudio.driver, blocks, silence = driver, [], np.zeros((8, 2))
    device = devices.find_device("USB", "input")
    opened = devices.DeviceDriver(device, [0, 1], device, 8000, 8)
    opened.start(lambda block: blocks.append(block) or silence)
    times = SimpleNamespace(currentTime=now, outputBufferDacTime=at_the_converter)
    flags = SimpleNamespace(input_overflow=False, output_underflow=False)
    before = time.perf_counter()
    Stream.callback(silence, silence.copy(), 8, times, flags)
    assert before - 1e-6 <= blocks[0].time - ahead <= time.perf_counter()
    assert bool(opened.warnings) == ("Windows" in driver)


@pytest.mark.slow
def test_a_device_that_will_not_start_gets_one_line_and_leaves_no_recording(portaudio):
    attend_to_the_left(3)
    Stream.is_busy = True
    words = "live device:USB --play USB --side side.npy --side-rate 64 -o out"
    assert "could not be started (Device unavailable)" in refuses(*words.split())
    assert not Path("out").exists()
