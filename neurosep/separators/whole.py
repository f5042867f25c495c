"""For separators that make whole sources: from their audio to candidates, and back to stems."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from neurosep.arrays import Floats, correlations, divided
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice
from neurosep.attention.sources import WholeSources
from neurosep.attention.summary import LOW_CONFIDENCE
from neurosep.dsp.segments import Span, cut
from neurosep.dsp.stft import magnitudes
from neurosep.features.mel import in_bands
from neurosep.separators.interface import FOLLOWS_ALL, Rendered, Segment

_HARDLY_ANY = 0.06  # of the side's variance
_FAR_BETTER = 2  # as a ratio of the variance that each leaves; a weak side never comes near it
_BANDS_HZ = np.r_[0, 100 * 2 ** np.arange(0, 6, 0.25)]  # a source's parts, for a side of many rows


def offer(
    blocks: Iterable[Floats], names: Sequence[str], spans: Sequence[Span], rate: int, hop: int
) -> Iterator[Segment]:
    """From consecutive (sources, samples, channels) blocks. A segment's `fit` is its share."""
    hz = np.fft.rfftfreq(2 * hop, 1 / rate)
    edges = np.unique(np.searchsorted(hz[:-1], _BANDS_HZ))
    owners = np.repeat(np.arange(len(names)), len(edges))
    for span, images in zip(spans, cut(blocks, spans), strict=True):
        peak = np.abs(images).max()
        spectrograms = [magnitudes(divided(image, peak), 2 * hop, hop) for image in images]
        bands = (np.split(spectrogram, edges[1:]) for spectrogram in spectrograms)
        energies = np.array([band.sum(axis=0) for each in bands for band in each], np.float64)
        sources = WholeSources(divided(energies, energies.mean()), names, owners)
        in_mel_bands = divided(np.array([in_bands(x, hz) for x in spectrograms]), energies.mean())
        candidates = Candidates.of(span, rate, hop, [sources])._replace(bands=in_mel_bands)
        yield Segment(candidates, images)


def render(segment: Segment, audio: Floats, choice: Choice | None) -> Rendered:
    """The target is the sources weighted by their probabilities at each moment.

    What belongs to no source counts as the least likely one, so that in complete doubt the target
    is the mixture, turned down.
    """
    candidates, images = segment
    unclaimed = audio - images.sum(axis=0)
    if choice is None:
        return Rendered(list(images[:-1] + unclaimed / len(images)))
    if len(images) == 1:
        return Rendered([audio], caveat="only one source was found, so the target is the mixture")
    if _follows_all(choice):
        return Rendered([audio], caveat=FOLLOWS_ALL)
    weights = _at_every_sample(choice.probabilities, candidates.hop, audio.shape)
    target = weights.min(axis=0) * unclaimed
    for weight, image in zip(weights, images, strict=True):
        target += weight * image
    return Rendered([target])


def _follows_all(choice: Choice) -> bool:
    """Whether the side fits the sources' sum far better than the target.

    It does if they are really one talker, who was heard from several directions.
    """
    envelopes = choice.candidates.envelopes
    side = choice.side.at(choice.candidates.times).sum(axis=0, keepdims=True)
    rivals = np.array([envelopes.sum(axis=0), np.sum(choice.probabilities * envelopes, axis=0)])
    left_by_all, left_by_target = 1 - np.maximum(correlations(side, rivals)[0], 0) ** 2
    is_in_doubt = choice.probabilities.max(axis=0).mean() < LOW_CONFIDENCE
    if is_in_doubt and left_by_all < _HARDLY_ANY:  # the target is then nearly the sum already
        return True
    return bool(left_by_target > _FAR_BETTER * left_by_all + 1e-3)


def _at_every_sample(by_frame: Floats, hop: int, shape: tuple[int, ...]) -> Floats:
    """From (sources, frames) to (sources, samples, channels), straight through each hop."""
    samples, channels = shape
    starts = by_frame.astype(np.float32)
    rises = np.diff(starts, append=starts[:, -1:])
    ramp = np.repeat(np.arange(hop, dtype=np.float32) / hop, channels)
    weights = starts[..., None] + rises[..., None] * ramp
    return weights.reshape(len(starts), -1, channels)[:, :samples]
