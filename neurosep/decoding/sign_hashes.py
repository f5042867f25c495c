"""Recognise a stretch of EEG even after rescaling, re-referencing, filtering or resampling.

A sign hash has a few bits for each frame. The bits are the signs of fixed weighted sums of the
channels, after whitening in time and in space. Whitening undoes any filter and scale. It also
reduces the response to the sound, which two different recordings may share, to only one direction
among many.

Saved decoders store sign hashes, so any change here changes their file format.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Complexes, Flags, Floats, divided
from neurosep.decoding.preprocessing import RATE, Eeg, filtered
from neurosep.dsp.whitening import whitened

_BAND_HZ = (1.5, 7.5)  # The usual EEG filters keep this band.
_MOST_ROWS = 8  # A frame's bits then fill one byte.
# Directions under this share of the mean power may be only rounding, or what ICA has left.
_FLOOR = 0.02
_STEP = 2  # in frames; the band still fits at half the rate
_PROBE, _BLOCK = 64, 512  # lengths in steps
# With n independent values, a correlation reaches r by chance with a probability of exp(−n r²).
# These are thresholds on n r².
_WORTH_A_LOOK, _BEYOND_CHANCE = 13, 25
_VALUES_AT_ONCE = 2**22


class Match(NamedTuple):
    """A Match says that frame t of the second stretch is frame t + shift of the first."""

    first: int
    second: int
    shift: int

    def shared(self, first_frames: int, second_frames: int) -> tuple[slice, slice]:
        """Return the shared frames as a slice of each stretch, given the stretches' lengths."""
        start = max(self.shift, 0)
        stop = max(min(first_frames, second_frames + self.shift), start)
        return slice(start, stop), slice(start - self.shift, stop - self.shift)


def hash_rows(channels: int) -> int:
    """Return the number of bits in each frame of a sign hash, for this many channels."""
    return int(np.clip(channels - 1, 1, _MOST_ROWS))


def white_rows(eeg: Eeg) -> Floats:
    """Return the whitened (hash rows, frames) signal whose signs are the sign hash.

    The EEG must be at RATE.
    """
    data = eeg.data[eeg.usable]
    if len(data) > 1:
        data = data - data.mean(axis=0)
    data = filtered(divided(data, np.abs(data).max()), _BAND_HZ)
    levels = uniform_filter1d(np.mean(data**2, axis=0), round(RATE))
    # The level is evened out, so that no artefact dominates.
    data = divided(data, np.sqrt(np.abs(levels))) * eeg.good
    white = whitened(data, RATE)
    data = white.rows(1.0 * ((white.hz >= _BAND_HZ[0]) & (white.hz <= _BAND_HZ[1])))

    powers, axes = np.linalg.eigh(data @ data.T)
    whitening = divided(axes, np.sqrt(np.abs(powers) + _FLOOR * powers.mean())) @ axes.T
    channels = len(eeg.data)
    cosines = fft.dct(np.eye(channels), axis=0, norm="ortho")[channels > 1 :]
    return cosines[: hash_rows(channels), eeg.usable] @ whitening @ data * eeg.good


def sign_hash(eeg: Eeg) -> Flags:
    """Return the (hash rows, frames) sign hash of EEG at RATE."""
    return white_rows(eeg) > 0


class SignHashes:
    """SignHashes holds the sign hashes of several stretches, ready to be searched.

    Each hash is (rows, frames), and all have the same number of rows. If two stretches overlap, the
    start or the end of one lies within the other. So only short excerpts from the two ends, called
    probes, are searched for.
    """

    def __init__(self, sign_hashes: Sequence[Flags]) -> None:
        self._signals = list(map(_analytic, sign_hashes))
        self._rows = len(sign_hashes[0])
        # The stretches are laid end to end, each after a silence as long as a probe.
        self._starts = _PROBE + np.cumsum([0, *(x.shape[1] + _PROBE for x in self._signals)])

    def among_themselves(self) -> list[Match]:
        """Return the overlaps among these stretches, each with the earlier in the list first."""
        found = (x if x.first < x.second else _flipped(x) for x in self._holding(self, False))
        return sorted({match[:2]: match for match in found}.values())

    def matches(self, other: "SignHashes") -> list[Match]:
        """Return the overlaps of these stretches, as `first`, with the others, as `second`."""
        found = [*self._holding(other, True), *map(_flipped, other._holding(self, True))]
        return sorted({match[:2]: match for match in found}.values())

    def _holding(self, other: "SignHashes", same_numbers_too: bool) -> Iterator[Match]:
        """Yield a match wherever one of these stretches contains the start or end of another."""
        owners, places, spectra = other._probes
        least = np.sqrt(_WORTH_A_LOOK / self._values_in(_PROBE)) * self._rows * _PROBE
        at_once = max(1, _VALUES_AT_ONCE // (self._blocks.size // self._rows))
        for start in range(0, len(owners), at_once):
            products = np.matmul(spectra[:, start : start + at_once], self._blocks)
            by_lag = np.abs(fft.ifft(np.moveaxis(products, 0, -1))[..., : _BLOCK - _PROBE])
            for probe, scores in enumerate(by_lag.reshape(len(by_lag), -1), start):
                hits = np.flatnonzero(scores > least)
                hits = hits[np.argsort(scores[hits])]
                holders = np.searchsorted(self._starts - _PROBE, hits, "right") - 1
                for holder, hit in dict(zip(holders.tolist(), hits.tolist(), strict=True)).items():
                    shift = int(hit - self._starts[holder] - places[probe])
                    match = Match(holder, owners[probe], shift)
                    if (same_numbers_too or holder != match.second) and self._is_true(match, other):
                        yield match._replace(shift=_STEP * shift)

    def _is_true(self, match: Match, other: "SignHashes") -> bool:
        """Return whether a match holds over all the frames that the two stretches would share.

        With few rows, a shared response to the sound could make up most of the hash, so the
        correlation must then be higher.
        """
        ours, theirs = self._signals[match.first], other._signals[match.second]
        in_ours, in_theirs = match.shared(ours.shape[1], theirs.shape[1])
        a, b = ours[:, in_ours], theirs[:, in_theirs]
        r = divided(np.abs(np.vdot(a, b)), np.linalg.norm(a) * np.linalg.norm(b))
        beyond_chance = self._values_in(a.shape[1]) * r**2 > _BEYOND_CHANCE
        return bool(beyond_chance and r > max(0.4, 0.9 - 0.1 * self._rows))

    def _values_in(self, steps: int) -> float:
        return self._rows * (_BAND_HZ[1] - _BAND_HZ[0]) * steps * _STEP / RATE

    @cached_property
    def _probes(self) -> tuple[list[int], list[int], Complexes]:
        """Return the index of each probe's stretch, its start, and the conjugate spectra.

        The spectra are (bins, probes, rows).
        """
        owners, places, spectra = [], [], []
        for number, signal in enumerate(self._signals):
            levels = np.sum(np.abs(signal) ** 2, axis=0)
            # An end that is marked bad holds nothing to search for.
            heard = np.flatnonzero(levels >= levels.mean() / 2)
            for place in {int(heard[0]), max(int(heard[-1]) + 1 - _PROBE, 0)}:
                owners.append(number)
                places.append(place)
                spectra.append(fft.fft(signal[:, place : place + _PROBE], _BLOCK).conj())
        return owners, places, np.ascontiguousarray(np.moveaxis(np.array(spectra), 2, 0))

    @cached_property
    def _blocks(self) -> Complexes:
        """Return the (bins, rows, blocks) spectra of blocks that overlap by a probe's length."""
        joined = np.zeros((self._rows, self._starts[-1] + _BLOCK), np.complex64)
        for start, signal in zip(self._starts, self._signals, strict=False):
            joined[:, start : start + signal.shape[1]] = signal
        blocks = sliding_window_view(joined, _BLOCK, axis=1)[:, :: _BLOCK - _PROBE]
        return np.ascontiguousarray(np.moveaxis(fft.fft(blocks), 2, 0))


def _flipped(match: Match) -> Match:
    return Match(match.second, match.first, -match.shift)


def _analytic(bits: Flags) -> Complexes:
    """Return the (rows, steps) analytic signal of a sign hash, at about unit power.

    The magnitude of its correlations does not depend on a filter's phase.
    """
    frames = bits.shape[1]
    spectra = fft.fft(np.where(bits, np.float32(1), np.float32(-1)), fft.next_fast_len(frames))
    hz = fft.fftfreq(spectra.shape[1], 1 / RATE)
    spectra[:, (hz < _BAND_HZ[0]) | (hz > _BAND_HZ[1])] = 0
    # The band has a third of the power, and the factor makes up for that.
    return np.float32(1.7) * fft.ifft(spectra)[:, :frames:_STEP]
