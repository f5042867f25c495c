"""Find sound devices, and record and play through them with PortAudio."""

import atexit
import threading
import time
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.inputs import FileError, about, listed
from neurosep.lab.pacing import Block, OnBlock

Kind = Literal["input", "output"]
_CLOSING_SECONDS = 3
# PortAudio's issues 121, 135, 530 and 531 say that these drivers give wrong times, or none.
_DRIVERS_WITHOUT_TIMES = ("MME", "Windows DirectSound", "Windows WDM-KS")


class Device(NamedTuple):
    """A Device describes one sound device, as an input or as an output."""

    number: int
    name: str
    rate: int  # the device's default, in Hz
    channels: int  # the number of inputs or of outputs, whichever was asked for
    driver: str  # PortAudio's host API


def describe_devices(kind: Kind | None = None) -> list[str]:
    """Return a line of text for each sound device, or only for those of one kind."""
    library = _sounddevice()
    layout = "{index}: {name} ({0}, {max_input_channels} in, {max_output_channels} out, {1:g} Hz)"
    return [
        layout.format(library.query_hostapis(x["hostapi"])["name"], x["default_samplerate"], **x)
        for x in library.query_devices()
        if not kind or x[f"max_{kind}_channels"]
    ]


def find_device(name: str, kind: Kind) -> Device:
    """Find a device by its number, by words of its name and its driver's name, or as `default`."""
    library = _sounddevice()
    query = None if name.casefold() == "default" else int(name) if name.isdecimal() else name
    try:
        found = library.query_devices(query, kind)
    except (ValueError, OverflowError, library.PortAudioError):
        there = listed(describe_devices(kind)) or "none"
        raise FileError(
            f"device {name}: The name matches no {kind} device, or more than one. Give a device's "
            f"number instead. The {kind} devices are: {there}."
        ) from None
    rate, channels = round(found["default_samplerate"]), found[f"max_{kind}_channels"]
    driver = library.query_hostapis(found["hostapi"])["name"]
    return Device(found["index"], found["name"], rate, channels, driver)


def playable_rate(speaker: Device, rate: int) -> int:
    """Return `rate` if the device can play at that rate, and otherwise the device's default."""
    library = _sounddevice()
    try:
        library.check_output_settings(speaker.number, 1, samplerate=rate)
    except library.PortAudioError:
        return speaker.rate
    return rate


class DeviceDriver:
    """A DeviceDriver runs a microphone, a speaker or both, one block at a time.

    It calls `on_block` from PortAudio's thread. `inputs` lists the microphone's channels to use,
    counted from 0.
    """

    def __init__(
        self,
        microphone: Device | None,
        inputs: Sequence[int],
        speaker: Device | None,
        rate: int,
        block: int,
    ) -> None:
        library = _sounddevice()
        self._inputs = list(inputs)
        self._ears = np.array([0, -1][: speaker.channels]) if speaker else None
        self._on_block: OnBlock | None = None
        callback: Callable[..., None]
        if microphone and speaker:
            kind, callback = library.Stream, self._exchange
            device: Any = microphone.number, speaker.number
            channels: Any = max(inputs) + 1, min(speaker.channels, 2)
        elif microphone:
            kind, callback = library.InputStream, self._hear
            device, channels = microphone.number, max(inputs) + 1
        elif speaker:
            kind, callback = library.OutputStream, self._play
            device, channels = speaker.number, min(speaker.channels, 2)
        used = [each for each in (microphone, speaker) if each]
        self._name = f"device {' and '.join(dict.fromkeys(each.name for each in used))}"
        try:
            self._stream = kind(rate, block, device, channels, "float32", "low", callback=callback)
        except library.PortAudioError as error:
            with about(self._name):
                raise InputError(
                    f"The device cannot be opened at {rate} Hz ({error.args[0]}). Check that it "
                    "supports this rate, and that no other program is using it."
                ) from None
        latencies = np.atleast_1d(self._stream.latency)
        self.latency_ms = 1000 * float(latencies.sum())
        self._stated_ahead = float(latencies[-1] if speaker else -latencies[0])
        self._has_times = used[-1].driver not in _DRIVERS_WITHOUT_TIMES
        self.warnings = []
        if not self._has_times:
            self.warnings.append(
                f"The driver {used[-1].driver} does not say when sound is played, so the EEG was "
                "timed by the latency that it states. For exact timing, choose the device's "
                "WASAPI or ASIO entry."
            )

    @property
    def is_running(self) -> bool:
        """Say whether the device is still recording or playing."""
        try:
            return bool(self._stream.active)
        except _sounddevice().PortAudioError:
            return False

    def start(self, on_block: OnBlock) -> None:
        """Start the device, which then calls `on_block` for each block."""
        self._on_block = on_block
        try:
            self._stream.start()
        except _sounddevice().PortAudioError as error:
            raise FileError(
                f"{self._name}: The device could not be started ({error.args[0]}). Check that it "
                "is plugged in, and that no other program is using it."
            ) from None

    def close(self) -> None:
        """Close the device, but wait only a few seconds for it.

        PortAudio waits for minutes on a device that has gone, both here and as Python exits.
        """
        closing = threading.Thread(target=self._close, daemon=True)
        closing.start()
        closing.join(_CLOSING_SECONDS)
        if closing.is_alive():
            atexit.unregister(_sounddevice()._exit_handler)

    def _close(self) -> None:
        self._stream.stop()  # Stopping first lets the buffers play out.
        self._stream.close()

    def _hear(self, heard: Floats, samples: int, times: Any, flags: Any) -> None:
        self._exchange(heard, None, samples, times, flags)

    def _play(self, out: Floats, samples: int, times: Any, flags: Any) -> None:
        self._exchange(None, out, samples, times, flags)

    def _exchange(
        self, heard: Floats | None, out: Floats | None, samples: int, times: Any, flags: Any
    ) -> None:
        assert self._on_block
        at_the_ears = times.inputBufferAdcTime if out is None else times.outputBufferDacTime
        ahead = at_the_ears - times.currentTime
        if not (self._has_times and times.currentTime and abs(ahead) < 1):
            ahead = self._stated_ahead
        is_late = flags.input_overflow or flags.output_underflow
        inputs = None if heard is None else heard[:, self._inputs]
        played = self._on_block(Block(inputs, time.perf_counter() + ahead, is_late))
        if out is not None:
            out[: len(played)] = played[:, self._ears]
            out[len(played) :] = 0


def _sounddevice() -> ModuleType:
    try:
        import sounddevice
    except OSError:
        raise FileError(
            "Sound devices need the PortAudio library, which could not be loaded. On Debian, "
            "install libportaudio2."
        ) from None
    return sounddevice
