"""Decode EEG as it arrives.

The last half minute is cleaned and decoded just as a whole recording is. Each frame is taken from
the first such window that holds all of the frame's lags. Any decoder therefore works live in the
same way as it did in training.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoders.model import Model
from neurosep.decoding.preprocessing import Eeg, screened
from neurosep.errors import InputError

_WINDOW_SECONDS = 30  # This is about a trial's length, so channels are scaled as in training.
_LEAST_SECONDS = 1  # The channels' scales can be estimated from this much EEG.
_HELD_SECONDS = 0.25  # Shorter dropouts, such as a headset's lost packets, are bridged.
_KERNEL_FRAMES = 4  # The resampling kernel reaches this far on each side.


class DecodedFrames(NamedTuple):
    """DecodedFrames holds the newly decoded side information, and a count of usable channels."""

    side: Floats  # (rows, frames), continuing the previous frames; NaN where EEG was missing
    usable: int  # the number of usable channels in the latest window


class CausalDecoder:
    """A CausalDecoder applies a trained decoder to a stream of EEG, block by block.

    `rate` is the EEG's sampling rate in Hz. If the decoder takes raw EEG, this must equal the
    model's rate.
    """

    def __init__(self, model: Model, rate: float) -> None:
        channels, is_raw = model.channels, model.method.takes_raw_eeg
        self._model = model
        self._holder = _Holder(channels, round(_HELD_SECONDS * rate))
        self._resampler = None if is_raw else _Resampler(channels, rate / model.rate)
        self._window: Floats = np.zeros((channels, 0))  # the latest frames, with no gap
        self._frames = 0  # the number of frames received so far
        self._decoded = 0
        self._usable = 0

    def decode(self, eeg: Floats) -> DecodedFrames:
        """Take the next (channels, samples) of EEG, and return the frames that are now ready.

        Missing samples must be NaN.
        """
        eeg = self._holder.push(eeg)
        frames = self._resampler.push(eeg) if self._resampler else eeg
        if frames.shape[1]:
            self._extend(frames)
        model = self._model
        start = self._frames - self._window.shape[1]
        ready = start
        if self._window.shape[1] >= _LEAST_SECONDS * model.rate:
            ready = max(start, self._frames - max(model.lags[-1], 0))
        side = np.full((model.rows, max(ready - self._decoded, 0)), np.nan)
        first = max(start, self._decoded)
        if ready > first:
            side[:, first - self._decoded :] = self._decode_window()[
                :, first - start : ready - start
            ]
        self._decoded += side.shape[1]
        return DecodedFrames(side, self._usable)

    def _extend(self, frames: Floats) -> None:
        """Add frames to the window, which restarts after any gap in the EEG.

        A gap is a frame that lacks over half of the channels that have carried a signal.
        """
        self._frames += frames.shape[1]
        kept = self._window[:, -round(_WINDOW_SECONDS * self._model.rate) :]
        gaps = np.flatnonzero(
            2 * np.isfinite(frames).sum(axis=0) < max(self._holder.has_moved.sum(), 1)
        )
        if len(gaps):
            self._window, self._usable = frames[:, gaps[-1] + 1 :], 0
        else:
            self._window = np.hstack([kept, frames])

    def _decode_window(self) -> Floats:
        """Decode the window, setting aside any channel that has a missing value in it."""
        has_holes = ~np.isfinite(self._window.sum(axis=1))
        eeg = Eeg(np.where(has_holes[:, None], 0, self._window), ~has_holes)
        try:
            if self._resampler:
                eeg, _ = screened(eeg.data, has_holes)
            decoded = self._model.decode(eeg)
        except InputError:  # Every channel is flat, as when no cap is connected.
            self._usable = 0
            return np.full((self._model.rows, self._window.shape[1]), np.nan)
        self._usable = int(eeg.usable.sum())
        return decoded


class _Holder:
    """A _Holder fills the start of each dropout with the channel's last value.

    A value that merely repeats counts as a dropout, so a frozen amplifier gives missing EEG.
    """

    def __init__(self, channels: int, most_samples: int) -> None:
        # An input with no electrode may never change its value.
        self.has_moved = np.zeros(channels, bool)
        # The latest samples are kept as they arrived, without any filling.
        self._past = np.full((channels, most_samples + 1), np.nan)

    def push(self, samples: Floats) -> Floats:
        """Take the next (channels, samples), and return them with NaN in any long dropout."""
        most = self._past.shape[1] - 1
        both = np.hstack([self._past, samples])
        self._past = both[:, samples.shape[1] :]
        before, now = both[:, :-1], both[:, 1:]
        is_new = np.isfinite(now) & (now != before)
        self.has_moved |= np.any(is_new & np.isfinite(before), axis=1)
        places = np.arange(now.shape[1])
        last_new = np.maximum.accumulate(np.where(is_new, places, -most - 1), axis=1)
        held = np.take_along_axis(now, np.maximum(last_new, 0), axis=1)
        return np.where(places - last_new <= most, held, np.nan)[:, most:]


class _Resampler:
    """A _Resampler resamples a stream with a windowed sinc kernel.

    The kernel's weights sum to 1, so that an amplifier's DC offset leaves no ripple.
    """

    def __init__(self, channels: int, step: float) -> None:
        self._step = step  # samples in a frame
        self._width = max(step, 1)
        self._held = np.zeros((channels, 0))
        self._first = 0  # the number of the first sample that is held
        self._frames = 0

    def push(self, samples: Floats) -> Floats:
        """Take the next (channels, samples), and return the (channels, frames) they complete."""
        held = np.hstack([self._held, samples])
        reach = _KERNEL_FRAMES * self._width
        stop = max(self._frames, int((self._first + held.shape[1] - reach) // self._step) + 1)
        frames = np.empty((len(held), stop - self._frames))
        for frame in range(self._frames, stop):
            centre = frame * self._step - self._first
            near = np.arange(max(0, int(centre - reach) + 1), int(np.ceil(centre + reach)))
            distances = (near - centre) / self._width
            weights = np.sinc(distances) * (1 + np.cos(np.pi * distances / _KERNEL_FRAMES))
            with np.errstate(invalid="ignore", over="ignore"):
                frames[:, frame - self._frames] = held[:, near] @ (weights / weights.sum())
        spent = max(0, int(stop * self._step - reach) - self._first)
        self._held, self._first, self._frames = held[:, spent:], self._first + spent, stop
        return frames
