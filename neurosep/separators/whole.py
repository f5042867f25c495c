"""For separators that make whole sources: from their audio to candidates, and back to stems."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from neurosep.arrays import Floats, divided
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice
from neurosep.attention.sources import WholeSources
from neurosep.dsp.segments import Span, cut
from neurosep.dsp.stft import magnitudes
from neurosep.features.mel import in_bands
from neurosep.separators.interface import Rendered, Segment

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
    weights = _at_every_sample(choice.probabilities, candidates.hop, audio.shape)
    target = weights.min(axis=0) * unclaimed
    for weight, image in zip(weights, images, strict=True):
        target += weight * image
    return Rendered([target])


def _at_every_sample(by_frame: Floats, hop: int, shape: tuple[int, ...]) -> Floats:
    """From (sources, frames) to (sources, samples, channels), straight through each hop."""
    samples, channels = shape
    starts = by_frame.astype(np.float32)
    rises = np.diff(starts, append=starts[:, -1:])
    ramp = np.repeat(np.arange(hop, dtype=np.float32) / hop, channels)
    weights = starts[..., None] + rises[..., None] * ramp
    return weights.reshape(len(starts), -1, channels)[:, :samples]
