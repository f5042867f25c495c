"""Find the spatial image of each stem, which is the stem as the mixture's channels hold it.

A filter for each stem and channel makes up for level, sign, delay and the room. Masks then share
out the sound that no filter can produce, such as the treble that a stem has lost to a low sample
rate.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Complexes, Floats, centred, divided, standardised
from neurosep.dsp.offsets import without_offset
from neurosep.dsp.segments import (
    AudioStream,
    Span,
    cut,
    join,
    share_threads,
)
from neurosep.dsp.stft import fast_length, istft, magnitudes, stft
from neurosep.dsp.streaming import resampled
from neurosep.separators.stems.filters import Filters
from neurosep.threads import in_order

HOP_SECONDS = 0.032
_FILTER_SECONDS = (0.064, 0.256, 1.024)  # The last is as long as a room's reverberation.
# By chance, a filter fits this many windows of any sound for each channel of the stems.
_CHANCE = 4
_FOLLOWS = (0.15, 0.5)  # These are correlations. Another source reaches the first by chance.
_COLOUR, _UNEXPLAINED = 0.08, 0.8  # as shares of the mixture's power
_PASSBAND = 0.9  # share of a stem's bandwidth; a resampler attenuates what lies above it
_RESIDUE = 0.5  # A filter's error is under this share of the image's magnitude.
_BINS_AT_ONCE = 64


def find_in(
    mixture: AudioStream,
    stems: Sequence[AudioStream],
    partial: bool,
    with_rest: bool,
    spans: Sequence[Span],
    threads: int,
) -> Iterator[Floats]:
    """Return the stems' images as consecutive (sources, samples, channels) blocks.

    `partial` says that some source has no stem. With `with_rest`, a last source is added, which is
    the mixture minus the images.
    """
    top_hz = [min(stem.rate, mixture.rate) / 2 for stem in stems]

    def place(parts: tuple[Floats, ...]) -> Floats:
        audio, *given = parts
        images = images_of(audio, given, top_hz, mixture.rate, partial)
        return np.concatenate([images, [audio - images.sum(axis=0)]]) if with_rest else images

    workers, _ = share_threads(threads, len(spans))
    return join(in_order(place, side_by_side(mixture, stems, spans), workers), spans)


def side_by_side(
    mixture: AudioStream, stems: Sequence[AudioStream], spans: Sequence[Span]
) -> Iterator[tuple[Floats, ...]]:
    """Yield the mixture and then the stems for each span, all at the mixture's rate.

    Each sound is (samples, channels).
    """
    given = [cut(resampled(stem, mixture.rate), spans) for stem in stems]
    for audio, *sounds in zip(cut(mixture.blocks(), spans), *given, strict=True):
        yield without_offset(audio, stems=sounds), *sounds


def images_of(
    audio: Floats, stems: Sequence[Floats], top_hz: Sequence[float], rate: int, partial: bool
) -> Floats:
    """Return the (stems, samples, channels) images in a (samples, channels) mixture.

    Each stem is (samples, its own channels) at the mixture's rate, and is empty above its `top_hz`.
    `partial` says that some source has no stem, and must be kept out of the images.
    """
    peak = np.abs(audio).max()
    audio = divided(audio, peak)
    stems = [divided(stem, np.abs(stem).max()) for stem in stems]
    channels = sum(stem.shape[1] for stem in stems)
    least = np.inf
    for seconds in _FILTER_SECONDS:
        n_fft = fast_length(seconds * rate)
        tried = Filters.fit(audio, stems, n_fft, int(max(top_hz) * n_fft / rate) + 1)
        images = tried.images()
        by_chance = _CHANCE * channels * n_fft / len(audio)
        left = np.sum((audio - images.sum(axis=0)) ** 2) * np.exp(by_chance)
        if left < least:
            filters, found, least = tried, images, left
    # Stems that have lost the mixture's phase can be found only by the masks.
    partial = partial and bool(least < _UNEXPLAINED * np.sum(audio**2))
    if partial:
        guarded = filters.beside_a_rest().images()
        before, after = (np.sum((audio - each.sum(axis=0)) ** 2) for each in (found, guarded))
        # If only the filters' peaks explain a small part of the mixture, that part is colouring by
        # a head or an equaliser, and not another source.
        if not 2 * before < after < _COLOUR * np.sum(audio**2):
            found = guarded
    found += _shared_out(audio - found.sum(axis=0), stems, top_hz, rate, found if partial else None)
    return peak * found


def _shared_out(
    left: Floats, stems: Sequence[Floats], top_hz: Sequence[float], rate: int, images: Floats | None
) -> Floats:
    """Share out among the stems the sound that the filters have left unexplained.

    Sound that follows no stem goes to none. If `images` are given, a stem gets nothing within its
    own bandwidth that is loud compared with its image.
    """
    n_fft = fast_length(2 * HOP_SECONDS * rate)
    hop = n_fft // 2
    spectrum = stft(left, n_fft, hop)
    own = np.array([magnitudes(stem, n_fft, hop) for stem in stems])
    tops = [int(hz * n_fft / rate) for hz in top_hz]
    trebles = np.array(
        [m[top * 3 // 4 : top].mean(axis=0) for m, top in zip(own, tops, strict=True)]
    )
    masks = np.empty_like(own)
    for start in range(0, len(spectrum), _BINS_AT_ONCE):
        bins = slice(start, start + _BINS_AT_ONCE)
        masks[:, bins] = _masks(spectrum[bins], own[:, bins], trebles)
    if images is not None:
        unclaimed = np.linalg.norm(spectrum, axis=1)
        for mask, image, top in zip(masks, images, tops, strict=True):
            band = int(_PASSBAND * top) if top < len(spectrum) - 2 else len(spectrum)
            mask[:band] *= _RESIDUE * magnitudes(image, n_fft, hop, band) > unclaimed[:band]
    return np.array([istft(spectrum * mask[:, None], n_fft, hop, len(left)) for mask in masks])


def _masks(band: Complexes, own: Floats, trebles: Floats) -> Floats:
    """Return (stems, bins, frames) masks for a (bins, channels, frames) band of the remainder.

    In each bin, the remainder's magnitude is regressed on each stem's own magnitude in that bin,
    and on each stem's level near the top of its bandwidth. The better that fit follows the
    remainder, the more of the remainder is shared out.
    """
    stems = len(own)
    target = np.linalg.norm(band, axis=1)[..., None]
    shapes = np.concatenate([own, np.broadcast_to(trebles[:, None], own.shape)]).transpose(1, 0, 2)
    shapes = divided(shapes, np.linalg.norm(shapes, axis=2, keepdims=True))
    varying = centred(shapes)
    gram = varying @ varying.mT + np.float32(1e-3) * np.eye(2 * stems, dtype=np.float32)
    parts = np.maximum(np.linalg.solve(gram, varying @ target), 0) * shapes
    modelled, actual = (standardised(np.sqrt(x)) for x in (parts.sum(axis=1), target[..., 0]))
    correlation = uniform_filter1d(np.mean(modelled * actual, axis=1), 15)
    share = np.interp(correlation, _FOLLOWS, (0, 1)).astype(np.float32)[:, None]
    powers = (parts[:, :stems] + parts[:, stems:]).transpose(1, 0, 2) ** 2
    return share * divided(powers, powers.sum(axis=0))
