"""Describe the sources for the slow path, by a filter and a spectrogram for each."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import fft

from neurosep.arrays import Flags, Floats
from neurosep.dsp.stft import magnitudes
from neurosep.features.mel import in_bands
from neurosep.live.layout import Layout

_DC_BINS = 2  # Under a Hann window, a microphone's DC offset fills this many bins.


class Sources(NamedTuple):
    """Sources holds the filter and the latest spectrogram of every source found so far.

    Each source keeps its number. A source that is absent at the moment has a filter of zeros.
    """

    # (sources, channels, inputs, taps). The object stays the same until the filters change.
    filters: Floats
    spectrograms: Floats  # (sources, bins, frames) of the sound since the last Sources
    present: Flags

    def levels(self, layout: Layout) -> Floats:
        """Return (sources, 1 + mel bands, frames): each one's envelope, and then its bands."""
        hz = fft.rfftfreq(2 * layout.hop, 1 / layout.rate)[_DC_BINS:]
        envelopes = self.spectrograms.sum(axis=1, keepdims=True)
        return np.hstack([envelopes, in_bands(self.spectrograms, hz)])


class Separating(Protocol):
    """A Separating object finds the sources in the input, one tick at a time."""

    def step(self, samples: Floats) -> Sources | None:
        """Take in a tick of (samples, inputs), and return the sources if any have been found."""


def spectrograms(images: Floats, hop: int) -> Floats:
    """Return the (sources, bins, frames) magnitudes of (sources, samples, channels) images.

    The images cover one tick, and the hop before that tick.
    """
    return np.array([magnitudes(x, 2 * hop, hop, centred=False)[_DC_BINS:] for x in images])


class Filtering:
    """A Filtering applies (sources, channels, channels, taps) filters to the latest audio."""

    def __init__(self, filters: Floats, layout: Layout) -> None:
        self.filters = filters
        self._layout = layout
        self._length = fft.next_fast_len(filters.shape[3] + layout.tick + layout.hop, real=True)
        self._spectra = fft.rfft(filters, self._length)

    def spectrograms(self, audio: Floats) -> Floats:
        """Filter (samples, channels), and return the last tick as (sources, bins, frames).

        The audio must start at least one filter length before that tick.
        """
        heard = fft.rfft(audio[-self._length :].T)
        images = fft.irfft(np.sum(self._spectra * heard, axis=2), self._length)
        hop = self._layout.hop
        return spectrograms(images[..., -self._layout.tick - hop :].mT, hop)


class Streams:
    """Streams treats known stems as the sources, so each filter only picks out one stem.

    Among the inputs, the stems' channels come after the mixture's.
    """

    def __init__(self, layout: Layout, count: int) -> None:
        self._layout = layout
        channels, inputs = layout.channels, (1 + count) * layout.channels
        passing = layout.passing(inputs)
        self._filters = np.array([np.roll(passing, (1 + n) * channels, 1) for n in range(count)])
        self._last_hop = np.zeros((layout.hop, inputs), np.float32)

    def step(self, samples: Floats) -> Sources:
        """Take in a tick of (samples, inputs), and return the stems as the sources."""
        joined = np.concatenate([self._last_hop, samples])
        self._last_hop = samples[-self._layout.hop :]
        stems = joined.reshape(len(joined), -1, self._layout.channels).swapaxes(0, 1)[1:]
        heard = spectrograms(stems, self._layout.hop)
        return Sources(self._filters, heard, np.ones(len(stems), bool))
