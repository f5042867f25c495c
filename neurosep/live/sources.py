"""What the slow path knows of the sources: a filter for each, and how they sound through it."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import fft

from neurosep.arrays import Flags, Floats
from neurosep.dsp.stft import magnitudes
from neurosep.features.mel import in_bands
from neurosep.live.layout import Layout

_DC_BINS = 2  # under a Hann window, a microphone's offset fills these


class Sources(NamedTuple):
    """Sources keep their numbers. One that is not there now has a filter of zeros."""

    filters: Floats  # (sources, channels, inputs, taps); the same object, until they change
    spectrograms: Floats  # (sources, bins, frames), up to now, of sound not yet given
    present: Flags

    def levels(self, layout: Layout) -> Floats:
        """Return (sources, 1 + mel bands, frames): each one's envelope, and then its bands."""
        hz = fft.rfftfreq(2 * layout.hop, 1 / layout.rate)[_DC_BINS:]
        envelopes = self.spectrograms.sum(axis=1, keepdims=True)
        return np.hstack([envelopes, in_bands(self.spectrograms, hz)])


class Separating(Protocol):
    def step(self, samples: Floats) -> Sources | None:
        """Take in a tick of (samples, inputs). None while there are no sources to choose among."""


def spectrograms(images: Floats, hop: int) -> Floats:
    """(sources, bins, frames), from (sources, samples, channels) of a tick and the hop before."""
    return np.array([magnitudes(x, 2 * hop, hop, centred=False)[_DC_BINS:] for x in images])


class Filtering:
    """Applies (sources, channels, channels, taps) filters to the latest audio."""

    def __init__(self, filters: Floats, layout: Layout) -> None:
        self.filters = filters
        self._layout = layout
        self._length = fft.next_fast_len(filters.shape[3] + layout.tick + layout.hop, real=True)
        self._spectra = fft.rfft(filters, self._length)

    def spectrograms(self, audio: Floats) -> Floats:
        """Of the last tick of (samples, channels), which must reach back as far as the taps."""
        heard = fft.rfft(audio[-self._length :].T)
        images = fft.irfft(np.sum(self._spectra * heard, axis=2), self._length)
        hop = self._layout.hop
        return spectrograms(images[..., -self._layout.tick - hop :].mT, hop)


class Streams:
    """Known streams, which follow the mixture among the inputs. Each filter picks one out."""

    def __init__(self, layout: Layout, count: int) -> None:
        self._layout = layout
        channels, inputs = layout.channels, (1 + count) * layout.channels
        passing = layout.passing(inputs)
        self._filters = np.array([np.roll(passing, (1 + n) * channels, 1) for n in range(count)])
        self._last_hop = np.zeros((layout.hop, inputs), np.float32)

    def step(self, samples: Floats) -> Sources:
        joined = np.concatenate([self._last_hop, samples])
        self._last_hop = samples[-self._layout.hop :]
        stems = joined.reshape(len(joined), -1, self._layout.channels).swapaxes(0, 1)[1:]
        heard = spectrograms(stems, self._layout.hop)
        return Sources(self._filters, heard, np.ones(len(stems), bool))
