"""Detect whether one sound is a copy of another, at any offset, level, sign, rate or quality."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from neurosep.arrays import Floats, centred, divided
from neurosep.dsp.segments import OVERLAP_SECONDS, AudioStream, cut, lay_out
from neurosep.dsp.streaming import conformed, mixed_down

RATE = 8000  # Sounds are compared at this sampling rate.
# A copy shares more than this much of the power, even after a codec with a low bit rate.
SAME = 0.93
_PROBES = 3  # One excerpt is taken from each third of a sound, as a copy may hold only a part.
_LEAST_PROBE_SECONDS = 0.5  # A shorter excerpt could match any note.
_SILENCE = 1e-3  # relative to the peak


def slowed(sound: AudioStream) -> AudioStream:
    """Return the sound resampled to RATE, at which sounds are compared."""
    return conformed(sound, RATE, max(1, round(sound.duration * RATE)))


def views(audio: Floats, downmix: Floats) -> Floats:
    """Stack the downmix and then each channel as (views, samples). Mono audio has only one view."""
    return np.vstack([downmix.T, audio.T]) if audio.shape[1] > 1 else audio.T


def shared_power(part: Floats, whole: Floats) -> float:
    """Return the largest squared correlation of `part` with any equally long stretch of `whole`.

    Both sounds are (samples,).
    """
    part, whole = (centred(divided(x, np.abs(x).max())) for x in (part, whole))
    # The padding lets the part overhang either end.
    whole = np.pad(whole, 2 + len(part) // 10 + max(0, len(part) - len(whole)))
    lags = len(whole) - len(part) + 1
    size = fft.next_fast_len(len(whole), real=True)
    # The analytic signal's magnitude hardly falls when the true lag lies between two samples.
    products = 2 * fft.ifft(fft.rfft(whole, size) * fft.rfft(part, size).conj(), size)[:lags]
    running = np.r_[0, np.cumsum(whole**2, dtype=np.float64)]
    powers = running[len(part) :] - running[:lags]
    powers = np.maximum(powers, _SILENCE * powers.max())
    shares = divided(np.abs(products) ** 2, powers * float(part @ part))
    best = 1 + int(shares[1:-1].argmax())
    before, peak, after = np.minimum(shares[best - 1 : best + 2], shares[best])
    return float(peak + divided((after - before) ** 2, 8 * (2 * peak - before - after)))


def is_excerpt(part: AudioStream, whole: AudioStream) -> bool:
    """Say whether `part` was copied from one of the channels of `whole`, or from their downmix.

    A few short excerpts of `part` are looked for, and all of them must be found.
    """
    channels, downmix = slowed(whole), slowed(mixed_down(whole))
    spans = lay_out(channels, hop=1)  # The spans overlap by the length of one excerpt.

    def is_found(probe: Floats) -> bool:
        pieces = map(views, cut(channels.blocks(), spans), cut(downmix.blocks(), spans))
        return any(shared_power(probe, view) > SAME for piece in pieces for view in piece)

    probes = list(_probes(slowed(mixed_down(part))))
    return bool(probes) and all(map(is_found, probes))


def _probes(sound: AudioStream) -> Iterator[Floats]:
    """Yield the loudest few seconds in each third of a mono sound, trimmed of silence."""
    length = min(OVERLAP_SECONDS * RATE - 1, sound.samples)
    pieces = [range(end - length, end) for end in range(length, sound.samples + 1, length)]
    levels = np.array([piece.std(dtype=np.float64) for piece in cut(sound.blocks(), pieces)])
    sounding = np.flatnonzero(levels >= 0.1 * levels.max())
    thirds = np.array_split(sounding, min(_PROBES, len(sounding)))
    for piece in cut(sound.blocks(), [pieces[third[levels[third].argmax()]] for third in thirds]):
        audible = np.flatnonzero(np.abs(piece) >= _SILENCE * np.abs(piece).max())
        if audible[-1] - audible[0] >= _LEAST_PROBE_SECONDS * RATE:
            yield piece[audible[0] : audible[-1], 0]
