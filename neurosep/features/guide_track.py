"""Make side information from a close microphone, a guide track, or someone humming the part.

The guide is aligned with the mixture, and the other sources' bleed is removed from its spectrum.
The rows of the side information are the activations of an NMF of what remains, so each row follows
some of the notes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.stats import median_abs_deviation

from neurosep.arrays import Floats, divided, peak_offset
from neurosep.decoding.preprocessing import RATE
from neurosep.dsp.segments import STEP_SECONDS, AudioStream
from neurosep.dsp.streaming import conformed, mixed_down
from neurosep.features import activations
from neurosep.features.envelope import COMPRESSION
from neurosep.nmf import kernel
from neurosep.nmf.updates import EPSILON, plain_penalty, rescaled

_ROWS, _MIXTURE_COMPONENTS = 16, 32
_CLEAR = 6  # The true offset must stand out from all the others by this many standard deviations.
_BROAD = 0.8  # This share of the smooth spectrum is subtracted before the sounds are aligned.
_EDGE_FRAMES = 3  # This many frames at each end have windows that reach beyond the sound.
_ITERATIONS = 30
_BANDS_SMOOTHED = 3  # A microphone or an equaliser colours neighbouring bands alike.
_USUAL_GAIN = 0.7  # This quantile of the components' gains is taken as the gain of the guided part.
# A cell counts as pure bleed at the first ratio of its gain to the guided part's gain, and as
# purely that part at the second.
_BLEED, _OWN = 0.1, 0.8


class GuideTrack(NamedTuple):
    """A GuideTrack holds the side information that was derived from a recording of one part."""

    # (rows, frames) at RATE on the mixture's time line, with NaN where the guide has no audio
    rows: Floats
    # the seconds by which the guide was late, or None if it could not be aligned
    offset: float | None
    shares: Floats | None  # (bands, frames): the part's share of the mixture's power
    hz: Floats  # (bands,)


def analyse(
    guide: AudioStream, mixture: AudioStream, start: float | None, rng: np.random.Generator
) -> GuideTrack:
    """Align a guide track with the mixture, remove its bleed, and return its NMF activations.

    `start` is the time in the guide, in seconds, at which the mixture starts. If `start` is None,
    that time is searched for.
    """
    guide = mixed_down(guide)
    own, offset, shares = _cleaned(guide, mixed_down(mixture), start, rng)
    dictionary = activations.learn([own], 1, _ROWS, rng)
    rows = activations.express(own, dictionary) ** (1 / COMPRESSION)
    times = (offset or 0) + np.arange(rows.shape[1]) / RATE
    rows[:, (times < -1 / RATE) | (times > guide.duration + 1 / RATE)] = np.nan
    return GuideTrack(rows, offset, shares, dictionary.frequencies)


def _cleaned(
    guide: AudioStream, mixture: AudioStream, start: float | None, rng: np.random.Generator
) -> tuple[Floats, float | None, Floats | None]:
    """Return the guide's aligned (bands, frames) spectrogram, its offset and its shares.

    The bleed is removed and the shares are known only if the guide clearly matches the mixture.
    """
    heard = activations.analyse(mixture)
    offset = _offset(activations.analyse(guide), heard) if start is None else start
    own = activations.analyse(_in_step(guide, offset or 0, mixture.duration))
    frames = min(own.shape[1], heard.shape[1])
    own, heard = own[:, :frames], heard[:, :frames]
    # Any two sounds click where they are cut off, and the clicks would look like a match.
    own[:, :_EDGE_FRAMES], own[:, -_EDGE_FRAMES:] = (
        own[:, [_EDGE_FRAMES]],
        own[:, [-1 - _EDGE_FRAMES]],
    )
    left_over = _offset(own, heard)
    if offset is None or left_over is None or abs(left_over) > 1 / RATE:
        # The guide is not the same sound as in the mixture, so their cells cannot be compared.
        return own, offset, None
    count = max(1, round(mixture.duration / STEP_SECONDS))
    pieces = zip(*(np.array_split(x, count, axis=1) for x in (own, heard)), strict=True)
    shares = np.hstack([_shares(ours, theirs, rng) for ours, theirs in pieces])
    own *= shares
    own += EPSILON
    return own, offset, shares


def _offset(guide: Floats, mixture: Floats) -> float | None:
    """Return the seconds by which the guide is late, or None if there is no clear match.

    Both inputs are (bands, frames) spectrograms, whose rises and falls are cross-correlated.
    """
    size = fft.next_fast_len(guide.shape[1] + mixture.shape[1], real=True)
    products = np.zeros(size // 2 + 1, complex)
    for bands in zip(_partials(guide), _partials(mixture), strict=True):
        ours, theirs = (fft.rfft(np.gradient(band), size) for band in bands)
        products += ours * theirs.conj()
    shorter = min(guide.shape[1], mixture.shape[1])
    lags = np.arange(shorter // 2 - mixture.shape[1], guide.shape[1] - shorter // 2 + 1)
    match = fft.irfft(products, size)[lags]
    best = 1 + int(match[1:-1].argmax()) if len(lags) > 2 else 0
    if not match[best] > _CLEAR * median_abs_deviation(match, scale="normal") > 0:
        return None
    return float(lags[best] + peak_offset(match, best)) / RATE


def _partials(spectrogram: Floats) -> Iterator[Floats]:
    """Yield each band's excess over the nearby bands.

    The broadband swell is left out, because it is alike on every beat.
    """
    for band, own in enumerate(spectrogram):
        around = np.sqrt(spectrogram[max(0, band - 4) : band + 5]).mean(axis=0)
        yield np.sqrt(own) - _BROAD * around


def _in_step(sound: AudioStream, offset: float, seconds: float) -> AudioStream:
    """Return `seconds` of the sound from `offset` seconds onwards, padded with silence."""
    skipped = round(offset * sound.rate)

    def blocks() -> Iterator[Floats]:
        yield np.zeros((max(0, -skipped), sound.channels), np.float32)
        left = max(0, skipped)
        for block in sound.blocks():
            yield block[left:]
            left = max(0, left - len(block))

    return conformed(sound._replace(blocks=blocks), sound.rate, round(seconds * sound.rate))


def _shares(guide: Floats, mixture: Floats, rng: np.random.Generator) -> Floats:
    """Return the guided part's share of each cell in the mixture's (bands, frames) spectrogram.

    The guide's power is modelled as steady noise plus the mixture's power times two gains, one for
    each band and one for each of the mixture's NMF components. Bleed then shows up as components
    with a low gain.
    """
    guide, mixture = (divided(x, x.mean()).astype(np.float32) for x in (guide, mixture))
    bands, frames = mixture.shape
    count = _MIXTURE_COMPONENTS
    start = rescaled(0.1 + rng.random((bands, count)), 0.1 + rng.random((count, frames)))
    w, h = kernel.iterate(kernel.tile(mixture), start, plain_penalty(start), 40)
    power, by_component = guide**2, mixture**2 / (w @ h + EPSILON)
    colour: Floats = np.ones((bands, 1))
    gains: Floats = np.ones(len(h))
    noise: Floats = np.quantile(power, 0.2, axis=1, keepdims=True) + EPSILON

    def pulls() -> tuple[Floats, Floats, Floats]:
        """Return the model without noise, and both terms of the β = 1/2 divergence's update."""
        sound = colour * by_component * ((w * gains) @ h)
        down = 1 / np.sqrt(sound + noise)
        return sound, power * down**3, down

    for _ in range(_ITERATIONS):
        sound, *both = pulls()
        up, down = (gaussian_filter1d(np.sum(sound * x, axis=1), _BANDS_SMOOTHED) for x in both)
        colour *= divided(up, down)[:, None] + EPSILON
        _, *both = pulls()
        up, down = (np.sum(w * ((colour * by_component * x) @ h.T), axis=0) for x in both)
        gains *= divided(up, down)
        noise = noise * (both[0].sum(axis=1) / both[1].sum(axis=1))[:, None] + EPSILON

    sizes = np.sum(w * np.sqrt(colour), axis=0) * h.sum(axis=1) * np.sqrt(gains)
    usual = np.quantile(gains, _USUAL_GAIN, weights=sizes + EPSILON, method="inverted_cdf")
    ours, theirs = (uniform_filter1d(x, 3).clip(0) for x in (power, mixture**2))
    ratios = (ours - noise) / (usual * colour * theirs + noise)
    return np.interp(ratios, (_BLEED, _OWN), (0, 1)).astype(np.float16)
