"""Counting the instruments of a stereo mix by their places between left and right.

Where one source sounds alone, the channels' covariance has rank one, and its axis is that source's
pan. So the places are the peaks in a histogram of those axes, over all cells of the spectrum.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter
from scipy.signal import find_peaks

from neurosep.arrays import Floats, divided
from neurosep.dsp.segments import AudioStream, each_segment, lay_out
from neurosep.dsp.stft import fast_length, stft
from neurosep.spatial.directions import Direction

_WINDOW_SECONDS = 0.186
_BAND_HZ = (30, 6000)  # Higher up, instruments have little but noise.
_STEPS = 1800  # of the histogram, over the 180° after which an axis repeats
_PUREST = 1e-4  # the ratio of a covariance's eigenvalues below which a cell counts no further
_LEAST_PROMINENCE = np.log(3)  # of a peak over the valley that parts it from a higher one
_CLEAR_PROMINENCE = np.log(5)
_MOST_PHASE = np.radians(15)  # Reverberation gives up to about 13°, and a time delay more.
_DRY = np.radians(0.35)  # The histogram's own smoothing gives a width of 0.2°.
_LEAST_HEIGHT = 0.01  # of the highest peak
_MOST_PLACES = 8


class Histogram(NamedTuple):
    """Sums over the cells of a spectrum, which add up over segments."""

    counts: Floats  # (steps,): how much is heard alone at each angle, from −45° to 135°
    phases: float  # the weighted sum of the channels' differences in phase
    weight: float  # of those


class Places(NamedTuple):
    angles: Floats  # (places,), rising, in radians: 0 is hard left, and π / 2 hard right
    width: float  # in radians: how far a source's cells scatter, as by reverberation
    prominence: float  # the faintest peak's, as the logarithm of its height over its valley
    phase: float  # in radians: the channels' mean difference, where one source sounds alone

    @property
    def are_clear(self) -> bool:
        """Whether the sources were panned, and are not wide, nor heard by two microphones.

        A duo must be dry too. With reverberation, NMF's two views of it part it better.
        """
        is_wet_duo = len(self.angles) == 2 and self.width > _DRY
        return self.prominence > _CLEAR_PROMINENCE and self.phase < _MOST_PHASE and not is_wet_duo

    @property
    def directions(self) -> list[Direction]:
        return [Direction(np.zeros(2), gains**2) for gains in self.gains.astype(float)]

    @property
    def gains(self) -> Floats:
        """(places, 2): each one's amplitude in the left and in the right channel."""
        return np.column_stack([np.cos(self.angles), np.sin(self.angles)]).astype(np.float32)


def histogram_of(mixture: AudioStream, threads: int) -> Histogram:
    """Return the histogram of a whole stereo recording, as an instrument may come in late."""
    spans = lay_out(mixture, hop=1)
    parts = each_segment(lambda _, x, __: histogram(x, mixture.rate), mixture, spans, threads)
    return Histogram(*(np.sum(each, axis=0) for each in zip(*parts, strict=True)))


def histogram(audio: Floats, rate: int) -> Histogram:
    """Go through the cells of (samples, 2) audio."""
    n_fft, peak = fast_length(_WINDOW_SECONDS * rate), np.abs(audio).max()
    lowest, highest = (round(hz * n_fft / rate) for hz in _BAND_HZ)
    left, right = stft(divided(audio, peak), n_fft, n_fft // 2, highest)[lowest:].swapaxes(0, 1)
    cross = left * right.conj()
    products = np.abs(left) ** 2, np.abs(right) ** 2, cross.real, cross.imag
    on_left, on_right, shared, shifted = (uniform_filter(each, 3) for each in products)
    power = np.maximum(on_left + on_right, 0)
    spread = np.hypot(on_left - on_right, 2 * shared)  # between the two eigenvalues
    with_phase = np.hypot(spread, 2 * shifted)  # the same, if gains may be complex
    turns = np.arctan2(2 * shared, on_left - on_right) / (2 * np.pi) + 1 / 4
    steps = np.rint(turns * _STEPS).astype(int) % _STEPS
    # By the fourth root of the power, a soft instrument shows beside a loud one.
    loudness = np.sqrt(peak) * power**0.25
    alone = loudness / (_impurity(power, spread) + _PUREST)
    at_any_phase = loudness / (_impurity(power, with_phase) + np.sqrt(_PUREST))
    phases = np.abs(np.arcsin(np.clip(divided(2 * shifted, with_phase), -1, 1)))
    counts = np.bincount(steps.ravel(), alone.ravel(), _STEPS).astype(float)
    return Histogram(counts, float(np.sum(at_any_phase * phases)), float(at_any_phase.sum()))


def _impurity(power: Floats, spread: Floats) -> Floats:
    """Return the smaller eigenvalue over the larger, from their sum and their difference."""
    return np.maximum(divided(power - spread, power + spread), 0)


def find(heard: Histogram, number: int | None = None) -> Places:
    """Return the places that stand out in a histogram, or the `number` that stand out best."""
    counts = heard.counts
    width = _width(gaussian_filter1d(counts, 2, mode="wrap"))
    smooth = gaussian_filter1d(counts, max(width / (4 if number else 2), 2), mode="wrap")
    # Three turns of the circle, so that no peak is at an end.
    heights = np.tile(np.log(divided(smooth, smooth.max()) + 1e-9), 3)
    least = 0 if number else _LEAST_PROMINENCE
    peaks, found = find_peaks(heights, np.log(_LEAST_HEIGHT), prominence=least)
    is_middle = peaks // _STEPS == 1
    prominences = found["prominences"][is_middle]
    best = np.argsort(-prominences)[: number or _MOST_PLACES]
    angles = np.pi * (np.sort(peaks[is_middle][best]) / _STEPS - 5 / 4)
    faintest = float(prominences[best].min(initial=np.inf))
    return Places(angles, np.pi * width / _STEPS, faintest, heard.phases / (heard.weight or 1))


def _width(counts: Floats) -> float:
    """Return the deviation of the highest peak in steps, as if it were Gaussian.

    It is measured far down the slopes, as reverberation makes the top ragged.
    """
    around = np.roll(counts, -counts.argmax()) > counts.max() / np.e**2
    if around.all():
        return _STEPS / 4
    return float(around.argmin() + around[::-1].argmin()) / 4
