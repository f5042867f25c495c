"""Align an estimate with its reference in time, and match mono sounds to multichannel ones."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import signal

from neurosep.arrays import Floats, divided
from neurosep.dsp.segments import BLOCK, AudioStream, cut
from neurosep.dsp.streaming import mixed_down

MOST_DELAY_SECONDS = 1  # No codec or filter adds a longer delay.
_LEAST_DB = -10  # Below this SI-SDR, the best delay may be an accident.
# A delay must gain the first of these, and a channel the second, as less may be chance.
_WORTHWHILE_DB, _CLEARLY_DB = 0.5, 3
# A channel also wins if it fits better, and has this many times the mix-down's reference gain.
_MOSTLY = 1.25


class _Fit(NamedTuple):
    delay: int  # in samples
    db: float  # SI-SDR at that delay
    gain: float


def loudest_part(reference: AudioStream) -> range:
    """Return the range of samples in the reference's loudest two consecutive blocks.

    Sounds are aligned on this range alone, so that a long recording takes no longer to align.
    """
    energies = [np.square(block, dtype=float).sum() for block in reference.blocks()]
    start = BLOCK * int(np.argmax(np.convolve(energies, [1, 1])[1:]))
    return range(start, min(start + 2 * BLOCK, reference.samples))


def delay(reference: AudioStream, estimate: AudioStream, part: range) -> int:
    """Return the number of samples by which the estimate is late, or 0 if no delay is clear."""
    return _fit(reference, estimate, part).delay


def matching_channel(
    reference: AudioStream, estimates: Sequence[AudioStream], part: range
) -> int | None:
    """Return the channel of the multichannel sounds that the mono sounds correspond to.

    Return None if the mix-down should be used instead. That is the case when no channel fits
    clearly better than the mix-down, and when the sounds are not a mix of mono and one other number
    of channels.
    """
    channels = {sound.channels for sound in (reference, *estimates)}
    if len(channels) != 2 or 1 not in channels:
        return None

    def best(channel: int | None) -> _Fit:
        """Return the fit of the estimate that matches the reference best on this channel."""
        fits = (_fit(view(reference, channel), view(x, channel), part) for x in estimates)
        return max(fits, key=lambda fit: fit.db)

    mixed, fits = best(None), [best(channel) for channel in range(max(channels))]
    channel = max(range(len(fits)), key=lambda n: fits[n].db)
    better = fits[channel].db - mixed.db
    # A channel may fit better only because it has less interference, so compare the gains too.
    more = fits[channel].gain / max(mixed.gain, 1e-30) if reference.channels == 1 else 1
    is_clear = (better > _CLEARLY_DB and more >= 1) or (better > 0 and more > _MOSTLY)
    return channel if is_clear and fits[channel].db > _LEAST_DB else None


def view(sound: AudioStream, channel: int | None) -> AudioStream:
    """Return one channel of the sound, or its mono mix-down if `channel` is None."""
    if channel is None or sound.channels == 1:
        return mixed_down(sound)
    return sound._replace(blocks=lambda: (x[:, [channel]] for x in sound.blocks()), channels=1)


def excerpt(sound: AudioStream, start: int, samples: int) -> AudioStream:
    """Return `samples` samples of the sound from `start`, padded with silence past its end.

    All excerpts of the same length are cut into the same blocks, so their blocks can be paired.
    """
    stop = start + samples
    spans = [range(at, min(at + BLOCK, stop)) for at in range(start, stop, BLOCK)]

    def blocks() -> Iterator[Floats]:
        """Return the excerpt's (samples, channels) blocks."""
        silence = np.zeros((max(stop - sound.samples, 0), sound.channels), np.float32)
        return cut(chain(sound.blocks(), [silence]), spans)

    return sound._replace(blocks=blocks, samples=samples)


def _fit(reference: AudioStream, estimate: AudioStream, part: range) -> _Fit:
    a, b = (
        np.concatenate(list(excerpt(sound, part.start, len(part)).blocks()), dtype=float)
        for sound in (reference, estimate)
    )
    reach = min(MOST_DELAY_SECONDS * reference.rate, len(a) // 2)
    products = signal.fftconvolve(b, a[::-1], axes=0).sum(axis=1)[len(a) - 1 - reach :]
    products = np.abs(products[: 2 * reach + 1])
    shares = divided(products**2, np.sum(a**2) * np.sum(b**2)).clip(1e-15, 1 - 1e-15)
    db = 10 * np.log10(shares / (1 - shares))
    best = int(db.argmax())
    if db[best] < max(_LEAST_DB, db[reach] + _WORTHWHILE_DB):
        best = reach
    return _Fit(best - reach, float(db[best]), float(divided(products[best], np.sum(a**2))))
