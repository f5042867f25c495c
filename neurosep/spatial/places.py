"""Count the instruments in a stereo mix by their places between left and right.

Where one source sounds alone, the channels' covariance has rank one, and its principal axis is that
source's pan. The places are therefore the peaks in a histogram of those axes, over all cells of the
spectrum.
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
_BAND_HZ = (30, 6000)  # Above this band, instruments produce little but noise.
_STEPS = 1800  # The histogram has this many steps over 180°, after which an axis repeats.
# A cell's weight stops growing when the ratio of its covariance's eigenvalues falls below this.
_PUREST = 1e-4
# A peak must be this far above the valley that separates it from a higher peak.
_LEAST_PROMINENCE = np.log(3)
_CLEAR_PROMINENCE = np.log(5)
_MOST_PHASE = np.radians(15)  # Reverberation gives up to about 13°, and a delay gives more.
# A dry source is narrower than this. The histogram's own smoothing gives a width of 0.2°.
_DRY = np.radians(0.35)
_LEAST_HEIGHT = 0.01  # relative to the highest peak
_MOST_PLACES = 8


class Histogram(NamedTuple):
    """A Histogram holds sums over the cells of a spectrum, which can be added across segments."""

    counts: Floats  # (steps,): how much is heard alone at each angle, from −45° to 135°
    phases: float  # the weighted sum of the channels' differences in phase
    weight: float  # the sum of the weights in `phases`


class Places(NamedTuple):
    """Places holds the pan angles of the sources in a stereo mix, and how clear they are."""

    angles: Floats  # (places,), in ascending radians: 0 is hard left, and π / 2 is hard right
    width: float  # in radians: how far a source's cells scatter, as with reverberation
    prominence: float  # the log-ratio of the least prominent peak's height to its valley
    phase: float  # in radians: the channels' mean phase difference where one source sounds alone

    @property
    def are_clear(self) -> bool:
        """Whether the sources were panned, and are neither wide nor recorded by two microphones.

        A duo must also be dry, because NMF's two views separate a reverberant duo better.
        """
        is_wet_duo = len(self.angles) == 2 and self.width > _DRY
        return self.prominence > _CLEAR_PROMINENCE and self.phase < _MOST_PHASE and not is_wet_duo

    @property
    def directions(self) -> list[Direction]:
        """Each place as a Direction, with no delay between the channels."""
        return [Direction(np.zeros(2), gains**2) for gains in self.gains.astype(float)]

    @property
    def gains(self) -> Floats:
        """Each place's amplitude in the left and in the right channel, as (places, 2)."""
        return np.column_stack([np.cos(self.angles), np.sin(self.angles)]).astype(np.float32)


def histogram_of(mixture: AudioStream, threads: int) -> Histogram:
    """Return the histogram of a whole stereo recording, since an instrument may come in late."""
    spans = lay_out(mixture, hop=1)
    parts = each_segment(lambda _, x, __: histogram(x, mixture.rate), mixture, spans, threads)
    return Histogram(*(np.sum(each, axis=0) for each in zip(*parts, strict=True)))


def histogram(audio: Floats, rate: int) -> Histogram:
    """Return the histogram of pan angles over the cells of (samples, 2) audio at `rate` Hz."""
    n_fft, peak = fast_length(_WINDOW_SECONDS * rate), np.abs(audio).max()
    lowest, highest = (round(hz * n_fft / rate) for hz in _BAND_HZ)
    left, right = stft(divided(audio, peak), n_fft, n_fft // 2, highest)[lowest:].swapaxes(0, 1)
    cross = left * right.conj()
    products = np.abs(left) ** 2, np.abs(right) ** 2, cross.real, cross.imag
    on_left, on_right, shared, shifted = (uniform_filter(each, 3) for each in products)
    power = np.maximum(on_left + on_right, 0)
    spread = np.hypot(on_left - on_right, 2 * shared)  # the difference between the eigenvalues
    with_phase = np.hypot(spread, 2 * shifted)  # the same difference if the gains may be complex
    turns = np.arctan2(2 * shared, on_left - on_right) / (2 * np.pi) + 1 / 4
    steps = np.rint(turns * _STEPS).astype(int) % _STEPS
    # Weighting by the fourth root of the power lets a soft instrument show up beside a loud one.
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
    """Return the places that stand out in a histogram, or the `number` most prominent places."""
    counts = heard.counts
    width = _width(gaussian_filter1d(counts, 2, mode="wrap"))
    smooth = gaussian_filter1d(counts, max(width / (4 if number else 2), 2), mode="wrap")
    # The circular histogram is repeated three times, so that no peak lies at an end.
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
    """Return the highest peak's standard deviation in steps, as if the peak were Gaussian.

    The width is measured far down the slopes, because reverberation makes the top ragged.
    """
    around = np.roll(counts, -counts.argmax()) > counts.max() / np.e**2
    if around.all():
        return _STEPS / 4
    return float(around.argmin() + around[::-1].argmin()) / 4
