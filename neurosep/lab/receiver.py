"""A receiver holds on to one device's stream, through pauses and restarts."""

import time
from contextlib import suppress

import numpy as np
import pylsl
from pylsl.util import LostError
from pylsl.util import TimeoutError as NoAnswer

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.lab.clock import LONGEST_WAIT_SECONDS
from neurosep.lab.streams import channel_labels, channel_units, is_text, lsl_ahead

BUFFER_SECONDS = 30  # Anything older is of no use for steering.
MOST_AT_ONCE = 4096  # samples
_ANSWER_SECONDS = 2


class Receiver:
    """A Receiver reads an LSL stream, and reconnects if the same device starts it again.

    A new stream counts as the same device's if it has the same source_id, name, type and computer,
    and was started after the old one fell silent. A stream that ran alongside the old one is
    somebody else's.
    """

    def __init__(self, info: pylsl.StreamInfo) -> None:
        try:
            self._inlet, self._info = _connect(info)
        except (LostError, NoAnswer):
            raise InputError(
                "The stream does not answer. Check that no firewall is blocking it."
            ) from None
        self.rate = float(info.nominal_srate())  # in Hz, or 0 if the stream has no fixed rate
        self.channels = int(info.channel_count())
        self.names = channel_labels(self._info)
        self.units = channel_units(self._info)
        self.warnings: list[str] = []
        self._is_lost = False
        self._last_heard = time.perf_counter()
        self._search: pylsl.ContinuousResolver | None = None
        self._considered = {info.uid()}

    def pull(self) -> tuple[np.ndarray, Floats]:
        """Return the new (samples, channels), and their times by `time.perf_counter`."""
        samples, times = np.zeros((0, self.channels)), np.zeros(0)
        try:
            correction = self._inlet.time_correction(_ANSWER_SECONDS) - lsl_ahead()
            samples, stamps = self._inlet.pull_chunk(0.0, MOST_AT_ONCE, as_numpy=True)
            times = stamps + correction
        except (LostError, NoAnswer):
            self._is_lost = True
        is_silent = time.perf_counter() - self._last_heard > LONGEST_WAIT_SECONDS
        if len(times):
            self._last_heard, self._search = time.perf_counter(), None
        elif self._is_lost or (is_silent and self._info.source_id()):
            # A program may hang with its stream still open. Only a source_id can show that a new
            # stream is then the same device's.
            self._look_again()
        return samples, times

    def _look_again(self) -> None:
        self._search = self._search or pylsl.ContinuousResolver(forget_after=2)
        for found in self._search.results():
            is_ours = found.uid() == self._info.uid()
            is_new = found.uid() not in self._considered and _device(found) == _device(self._info)
            if is_new or (is_ours and self._is_lost):
                with suppress(LostError, NoAnswer):
                    self._consider(*_connect(found))
                self._search = None
                return

    def _consider(self, inlet: pylsl.StreamInlet, info: pylsl.StreamInfo) -> None:
        """Change over to this stream if it continues the old one, or warn of a new format."""
        started = info.created_at() + inlet.time_correction(_ANSWER_SECONDS) - lsl_ahead()
        self._considered.add(info.uid())
        if info.uid() != self._info.uid() and started < self._last_heard:
            return
        before, now = _form(self._info), _form(info)
        if what := " and ".join(key for key in now if now[key] != before[key]):
            self.warnings.append(
                f"The stream {info.name()} came back with a change in its {what}, so it was not "
                f"used. Restart it as it was, with {self.channels} channels at {self.rate:g} Hz."
            )
            return
        if info.uid() != self._info.uid() and self.rate and not info.source_id():
            self.warnings.append(
                f"The stream {info.name()} restarted, and has no source_id to show that it is the "
                "same device. Check that no other listener's stream of that name was started."
            )
        self._inlet, self._info, self._is_lost = inlet, info, False


def _connect(found: pylsl.StreamInfo) -> tuple[pylsl.StreamInlet, pylsl.StreamInfo]:
    """Open a stream, without liblsl's own recovery, as that would hide a change of channels."""
    inlet = pylsl.StreamInlet(found, BUFFER_SECONDS, recover=False)
    info = inlet.info(_ANSWER_SECONDS)
    inlet.open_stream(_ANSWER_SECONDS)
    inlet.time_correction(_ANSWER_SECONDS)  # Only the first call takes time.
    return inlet, info


def _device(info: pylsl.StreamInfo) -> tuple[str, ...]:
    return info.source_id(), info.name(), info.type(), info.hostname()


def _form(info: pylsl.StreamInfo) -> dict[str, object]:
    """Return the properties of a stream that must not change within one recording."""
    channels = info.channel_count(), channel_labels(info), is_text(info)
    return {
        "sampling rate": info.nominal_srate(),
        "channels": channels,
        "units": set(channel_units(info)),
    }
