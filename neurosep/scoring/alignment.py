"""Lining an estimate up with its reference: in time, and between one channel and several."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import signal

from neurosep.arrays import Floats, divided
from neurosep.dsp.segments import BLOCK, AudioStream, cut
from neurosep.dsp.streaming import mixed_down

MOST_DELAY_SECONDS = 1  # more than any codec or filter adds
_LEAST_DB = -10  # of SI-SDR; under it, the best delay may be an accident
_WORTHWHILE_DB, _CLEARLY_DB = 0.5, 3  # a smaller gain from lining up may be chance
_MOSTLY = 1.25  # times the reference's gain in the mix-down


class _Fit(NamedTuple):
    delay: int  # in samples
    db: float  # SI-SDR at that delay
    gain: float


def loudest_part(reference: AudioStream) -> range:
    """The samples on which sounds are compared, so that a long recording costs no more."""
    energies = [np.square(block, dtype=float).sum() for block in reference.blocks()]
    start = BLOCK * int(np.argmax(np.convolve(energies, [1, 1])[1:]))
    return range(start, min(start + 2 * BLOCK, reference.samples))


def delay(reference: AudioStream, estimate: AudioStream, part: range) -> int:
    """The samples by which the estimate is late, or 0 unless that is clear."""
    return _fit(reference, estimate, part).delay


def matching_channel(
    reference: AudioStream, estimates: Sequence[AudioStream], part: range
) -> int | None:
    """Where some are mono: the others' channel that they stand for, or None for the mix-down."""
    channels = {sound.channels for sound in (reference, *estimates)}
    if len(channels) != 2 or 1 not in channels:
        return None

    def best(channel: int | None) -> _Fit:
        fits = (_fit(view(reference, channel), view(x, channel), part) for x in estimates)
        return max(fits, key=lambda fit: fit.db)

    mixed, fits = best(None), [best(channel) for channel in range(max(channels))]
    channel = max(range(len(fits)), key=lambda n: fits[n].db)
    better = fits[channel].db - mixed.db
    # A channel that merely has less interference has no more of the reference.
    more = fits[channel].gain / max(mixed.gain, 1e-30) if reference.channels == 1 else 1
    is_clear = (better > _CLEARLY_DB and more >= 1) or (better > 0 and more > _MOSTLY)
    return channel if is_clear and fits[channel].db > _LEAST_DB else None


def view(sound: AudioStream, channel: int | None) -> AudioStream:
    if channel is None or sound.channels == 1:
        return mixed_down(sound)
    return sound._replace(blocks=lambda: (x[:, [channel]] for x in sound.blocks()), channels=1)


def excerpt(sound: AudioStream, start: int, samples: int) -> AudioStream:
    """In blocks that line up with any other's. Past the sound's end it is silent."""
    stop = start + samples
    spans = [range(at, min(at + BLOCK, stop)) for at in range(start, stop, BLOCK)]

    def blocks() -> Iterator[Floats]:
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
