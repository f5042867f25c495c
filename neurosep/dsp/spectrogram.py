"""Turn audio into the matrix V that NMF factorises, and turn spectra back into audio."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Complexes, Floats, Ints, divided
from neurosep.dsp.stft import istft, magnitudes, stft

# A band's width is 1/64 of its frequency. That is about a quarter tone, which is finer than the
# steps of a melody.
_BAND_QUALITY = 64
_FLOOR = 1e-9  # V is kept above this share of its mean, because the divergence cannot take zeros.
_PAN_ANGLES = np.linspace(0, np.pi / 2, 16, endpoint=False)


class Dictionary(NamedTuple):
    """A Dictionary holds spectra of the attended source that were learnt from its solos."""

    spectra: Floats  # (bands, components): the magnitude per bin
    frequencies: Floats


@dataclass(frozen=True)
class Analysis:
    """An Analysis holds the STFT settings, and computes spectrograms with them.

    A view is one weighted sum of the channels. V stacks the spectrograms of one or two views.
    """

    rate: int
    n_fft: int
    hop_length: int
    banded: bool = True  # whether to pool high bins into bands, and to keep two spatial views

    @cached_property
    def edges(self) -> Ints:
        """The first bin of each band, followed by the total number of bins."""
        edges, bins = [0], self.n_fft // 2 + 1
        while edges[-1] < bins:
            width = max(1, round(edges[-1] / _BAND_QUALITY)) if self.banded else 1
            edges.append(min(edges[-1] + width, bins))
        return np.array(edges)

    @property
    def widths(self) -> Ints:
        """The number of bins in each band."""
        return np.diff(self.edges)

    @property
    def frequencies(self) -> Floats:
        """The centre frequency of each band, in Hz."""
        return (self.edges[:-1] + self.edges[1:] - 1) / 2 * self.rate / self.n_fft

    @property
    def frame_rate(self) -> float:
        """The number of STFT frames per second."""
        return self.rate / self.hop_length

    def stft(self, audio: Floats) -> Complexes:
        """Return the (bins, channels, frames) STFT of (samples, channels) audio."""
        return stft(audio, self.n_fft, self.hop_length)

    def levelled_stft(self, audio: Floats) -> tuple[Complexes, float]:
        """Return the STFT of the audio scaled to a peak of 1, and the original peak.

        The scaling keeps the squares of the values within the range of float32.
        """
        peak = float(np.abs(audio).max())
        return self.stft(divided(audio, np.array(peak, np.float32))), peak

    def istft(self, spectrum: Complexes, samples: int) -> Floats:
        """Turn a (bins, channels, frames) spectrum back into (samples, channels) audio."""
        return istft(spectrum, self.n_fft, self.hop_length, samples)

    def pooled(self, by_bin: np.ndarray) -> np.ndarray:
        """Sum the first axis over each band's bins."""
        bands = zip(self.edges, self.edges[1:], strict=False)
        return np.stack([by_bin[low:high].sum(axis=0) for low, high in bands])

    def magnitudes(self, spectrum: Complexes) -> Floats:
        """Return the (views × bands, frames) matrix V of a (bins, channels, frames) spectrum.

        V is scaled to a mean of 1, so that the recording's gain does not matter.
        """
        if self.banded:
            views = np.sqrt(self._view_powers(spectrum) * self.widths[:, None].astype(np.float32))
            v = views.reshape(-1, spectrum.shape[2])
        else:
            v = np.abs(spectrum).mean(axis=1)
        return np.maximum(divided(v, v.mean()), _FLOOR)

    def spectrogram(self, audio: Floats) -> Floats:
        """Return the (views × bands, frames) matrix V of (samples, channels) audio."""
        return self.magnitudes(self.levelled_stft(audio)[0])

    def levels(self, audio: Floats, hop: int) -> Floats:
        """Return the (bands, frames) levels of (samples, channels) audio, at any hop in samples.

        The bands are pooled as in V, but all the channels are merged into one view.
        """
        powers = self.pooled(magnitudes(audio, self.n_fft, hop) ** 2)
        return np.sqrt(powers * self.widths[:, None].astype(np.float32))

    def shapes(self, w: Floats) -> Floats:
        """Merge the views of W into (bands, K) positive spectra, each of which sums to 1."""
        spectra = np.linalg.norm(self.by_view(w), axis=0)
        return divided(spectra, spectra.sum(axis=0)) + 1e-9

    def by_view(self, rows: Floats) -> Floats:
        """Reshape V or W to (views, bands, columns)."""
        return rows.reshape(-1, len(self.widths), rows.shape[1])

    def _view_powers(self, spectrum: Complexes) -> Floats:
        """Return the (views, bands, frames) power in one or two views that keep sources apart.

        The left and right channels each hold most of every source, so they make poor views. This
        method picks the orthogonal pair of directions with the sparsest spectrograms. That pair has
        a source on one axis, and therefore cancels that source in the other view.
        """
        pair = _strongest_directions(spectrum)
        own = self.pooled(np.abs(pair) ** 2).transpose(1, 0, 2)
        if len(own) == 1:
            return own
        shared = self.pooled((pair[:, 0] * pair[:, 1].conj()).real)

        def turned(angle: float) -> Floats:
            cos, sin = float(np.cos(angle)), float(np.sin(angle))
            first = cos**2 * own[0] + sin**2 * own[1] + 2 * cos * sin * shared
            return np.maximum([first, own[0] + own[1] - first], 0)

        return turned(min(_PAN_ANGLES, key=lambda angle: np.sqrt(turned(angle)).sum()))


def _strongest_directions(spectrum: Complexes) -> Complexes:
    """Return the channels' two principal components, or one if all channels hold the same sound."""
    parts = spectrum.view(np.float32)
    covariance = (parts @ parts.transpose(0, 2, 1)).sum(axis=0, dtype=np.float64)
    powers, directions = np.linalg.eigh(covariance)
    count = 2 if len(powers) > 1 and powers[-2] > 1e-6 * powers[-1] else 1
    strongest = directions[:, ::-1][:, :count].T.astype(np.float32, order="C")
    return (strongest @ parts).view(np.complex64)
