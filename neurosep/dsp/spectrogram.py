"""From audio to the matrix V that is factorised, and from a spectrum back to audio."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Complexes, Floats, Ints, divided
from neurosep.dsp.stft import istft, magnitudes, stft

# A band is 1/64 of its frequency wide, about a quarter tone: finer than the steps of a melody.
_BAND_QUALITY = 64
_FLOOR = 1e-9  # of the mean, as the divergence takes no zero
_PAN_ANGLES = np.linspace(0, np.pi / 2, 16, endpoint=False)


class Dictionary(NamedTuple):
    """Spectra of the attended source, learnt from its solos."""

    spectra: Floats  # (bands, components), magnitude in one bin
    frequencies: Floats


@dataclass(frozen=True)
class Analysis:
    rate: int
    n_fft: int
    hop_length: int
    banded: bool = True  # pool high bins into bands, and keep two spatial views

    @cached_property
    def edges(self) -> Ints:
        """The first bin of each band, and then the number of bins."""
        edges, bins = [0], self.n_fft // 2 + 1
        while edges[-1] < bins:
            width = max(1, round(edges[-1] / _BAND_QUALITY)) if self.banded else 1
            edges.append(min(edges[-1] + width, bins))
        return np.array(edges)

    @property
    def widths(self) -> Ints:
        return np.diff(self.edges)

    @property
    def frequencies(self) -> Floats:
        """The middle of each band, in Hz."""
        return (self.edges[:-1] + self.edges[1:] - 1) / 2 * self.rate / self.n_fft

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop_length

    def stft(self, audio: Floats) -> Complexes:
        """(samples, channels) to (bins, channels, frames)."""
        return stft(audio, self.n_fft, self.hop_length)

    def levelled_stft(self, audio: Floats) -> tuple[Complexes, float]:
        """The STFT of the audio at a peak of 1, where float32 can square it, and the true peak."""
        peak = float(np.abs(audio).max())
        return self.stft(divided(audio, np.array(peak, np.float32))), peak

    def istft(self, spectrum: Complexes, samples: int) -> Floats:
        return istft(spectrum, self.n_fft, self.hop_length, samples)

    def pooled(self, by_bin: np.ndarray) -> np.ndarray:
        """Sum the first axis over each band's bins."""
        bands = zip(self.edges, self.edges[1:], strict=False)
        return np.stack([by_bin[low:high].sum(axis=0) for low, high in bands])

    def magnitudes(self, spectrum: Complexes) -> Floats:
        """V, (views × bands, frames), with a mean of 1 so that gain does not matter."""
        if self.banded:
            views = np.sqrt(self._view_powers(spectrum) * self.widths[:, None].astype(np.float32))
            v = views.reshape(-1, spectrum.shape[2])
        else:
            v = np.abs(spectrum).mean(axis=1)
        return np.maximum(divided(v, v.mean()), _FLOOR)

    def spectrogram(self, audio: Floats) -> Floats:
        """V of (samples, channels)."""
        return self.magnitudes(self.levelled_stft(audio)[0])

    def levels(self, audio: Floats, hop: int) -> Floats:
        """(bands, frames) of (samples, channels), as V has them but in one view, at any hop."""
        powers = self.pooled(magnitudes(audio, self.n_fft, hop) ** 2)
        return np.sqrt(powers * self.widths[:, None].astype(np.float32))

    def shapes(self, w: Floats) -> Floats:
        """(bands, K): W's spectra in one view, positive and summing to 1."""
        spectra = np.linalg.norm(self.by_view(w), axis=0)
        return divided(spectra, spectra.sum(axis=0)) + 1e-9

    def by_view(self, rows: Floats) -> Floats:
        """Unstack the rows of V or W, to (views, bands, columns)."""
        return rows.reshape(-1, len(self.widths), rows.shape[1])

    def _view_powers(self, spectrum: Complexes) -> Floats:
        """Power in one or two mixes of the channels, chosen to keep sources apart.

        Left and right each hold most of every source. Of the orthogonal pairs of directions, the
        one with the sparsest spectrograms has a source on an axis, and so nulls it in the other.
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
    """The channels' two principal components, or one if every channel holds the same sound."""
    parts = spectrum.view(np.float32)
    covariance = (parts @ parts.transpose(0, 2, 1)).sum(axis=0, dtype=np.float64)
    powers, directions = np.linalg.eigh(covariance)
    count = 2 if len(powers) > 1 and powers[-2] > 1e-6 * powers[-1] else 1
    strongest = directions[:, ::-1][:, :count].T.astype(np.float32, order="C")
    return (strongest @ parts).view(np.complex64)
