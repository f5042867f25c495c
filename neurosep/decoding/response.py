"""Measure how a decoder's output follows the attended and ignored sounds at each frequency."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from neurosep.arrays import Complexes, Floats, divided, standardised
from neurosep.dsp.whitening import RATES_HZ
from neurosep.fitted import fitted

# This is how well real decoders follow an ignored talker, relative to the attended talker.
LEAK = fitted("responses")["leak"]
# Within this many standard deviations, a measured curve is put down to chance. The curve for the
# ignored sound is mostly chance.
_ATTENDED_DOUBT, _IGNORED_DOUBT = 1.25, 2.5


class Response(NamedTuple):
    """A Response says how strongly a decoder's output follows each sound, at each frequency.

    Each value is the sound's gain in the output divided by the amplitude of the noise, for a sound
    with a flat spectrum. That ratio is a complex correlation. A positive imaginary part means that
    the output leads the sound, and a negative one means that it lags.
    """

    attended: Complexes  # (RATES_HZ,)
    ignored: Complexes
    # The output's last rows come from a matched filter for each of these features, as
    # `attention.matched` explains. The two curves describe only the rows before those.
    matched: tuple[str, ...] = ()
    matched_strength: float = 0.0  # the z-score that those last rows reach in one second

    @classmethod
    def with_leak(cls, attended: Sequence[complex]) -> Self:
        """Return a response with this attended curve, and the usual leak of the ignored sound."""
        curve = np.array(attended, complex)
        return cls(curve, LEAK * curve)

    @property
    def curves(self) -> Complexes:
        """Return the attended and the ignored curve as one (2, RATES_HZ) array."""
        return np.array([self.attended, self.ignored])

    def unmeasured(self) -> Self | None:
        """Return a response that keeps only the names of the matched rows, or None if none.

        Use this for the training EEG, as a measured response must not weight the very EEG that it
        was measured on.
        """
        nothing = np.zeros_like(self.attended)
        return type(self)(nothing, nothing, self.matched) if self.matched else None

    def of_estimates(self) -> Self:
        """Return the response of the rows that estimate the sound, without the matched ones."""
        return type(self)(self.attended, self.ignored)

    @property
    def strength(self) -> float:
        """Return the z-score that the output reaches with the attended sound in one second."""
        hz = np.linspace(0, RATES_HZ[-1], 1000)
        power = np.abs(np.interp(hz, RATES_HZ, self.attended)) ** 2
        # Each hertz of bandwidth gives two independent values a second.
        return float(np.sqrt(2 * RATES_HZ[-1] * power.mean()))


class _Spectra(NamedTuple):
    """A _Spectra holds spectral sums around each of RATES_HZ, which add up over trials."""

    cross: Complexes  # of the output with a sound
    output_power: Floats
    sound_power: Floats
    bins: Floats  # the number of independent frequencies in each sum


def measure(trials: Iterable[tuple[Floats, Floats, Sequence[Floats]]], rate: float) -> Response:
    """Measure a decoder's response on held-out trials.

    Each trial is given as the decoder's output, the attended sound and a list of any ignored
    sounds. All are (rows, frames) at `rate` Hz. If nothing was ignored, the usual leak is assumed.
    """
    attended, ignored = [], []
    for decoded, target, others in trials:
        attended.append(_spectra(decoded, target, rate))
        ignored += [_spectra(decoded, other, rate) for other in others]
    follows = _coherence(attended, np.zeros(len(RATES_HZ), complex), _ATTENDED_DOUBT)
    usual = LEAK * follows
    return Response(follows, _coherence(ignored, usual, _IGNORED_DOUBT) if ignored else usual)


def coherence(pairs: Iterable[tuple[Floats, Floats]], rate: float) -> Complexes:
    """Return the correlation at each of RATES_HZ, pooled over pairs of an output and a sound."""
    return _coherence([_spectra(*pair, rate) for pair in pairs], np.zeros(1, complex), doubt=0)


def _spectra(decoded: Floats, sound: Floats, rate: float) -> _Spectra:
    output = fft.rfft(standardised(decoded), norm="ortho")
    heard = fft.rfft(standardised(sound), norm="ortho")
    hz = fft.rfftfreq(decoded.shape[1], 1 / rate)
    around = np.array([np.interp(hz, RATES_HZ, peak, right=0) for peak in np.eye(len(RATES_HZ))])
    return _Spectra(
        cross=around @ np.mean(output * heard.conj(), axis=0),
        output_power=around @ np.mean(np.abs(output) ** 2, axis=0),
        sound_power=around @ np.mean(np.abs(heard) ** 2, axis=0),
        bins=around.sum(axis=1),
    )


def _coherence(trials: Iterable[_Spectra], expected: Complexes, doubt: float) -> Complexes:
    """Return the pooled coherence, shrunk towards `expected` by `doubt` standard deviations.

    Minutes of EEG give a noisy curve, so the result departs from `expected` only where the
    difference is beyond chance.
    """
    total = _Spectra(*(np.sum(sums, axis=0) for sums in zip(*trials, strict=True)))
    scale = np.sqrt(total.output_power * total.sound_power)
    departure = total.cross / np.where(scale > 0, scale, 1) - expected
    # This is the variance of the real part, and also of the imaginary part.
    chance = 1 / (2 * np.maximum(total.bins, 1))

    def shrunk(part: Floats) -> Floats:
        return part * np.maximum(0, 1 - divided(doubt**2 * chance, part**2))

    return expected + shrunk(departure.real) + 1j * shrunk(departure.imag)
