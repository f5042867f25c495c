"""Turn the audio of whole sources into candidates, and the chosen candidates into stems."""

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

# Each source is split into these bands, to compare it with side information of many rows.
_BANDS_HZ = np.r_[0, 100 * 2 ** np.arange(0, 6, 0.25)]


def offer(
    blocks: Iterable[Floats], names: Sequence[str], spans: Sequence[Span], rate: int, hop: int
) -> Iterator[Segment]:
    """Yield a segment for each span, from consecutive (sources, samples, channels) blocks.

    A segment's `fit` is the audio of the sources in that span. `hop` is in samples.
    """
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
    """Mix the sources into the target, each weighted by its probability at each moment.

    Sound that belongs to no source gets the weight of the least likely source. If all sources are
    equally likely, the target is therefore the mixture at a lower level. Without a choice, the
    sources are returned with equal shares of that sound.
    """
    candidates, images = segment
    unclaimed = audio - images.sum(axis=0)
    if choice is None:
        return Rendered(list(images[:-1] + unclaimed / len(images)))
    if len(images) == 1:
        return Rendered([audio], caveat="Only one source was found, so the target is the mixture.")
    weights = _at_every_sample(choice.probabilities, candidates.hop, audio.shape)
    target = weights.min(axis=0) * unclaimed
    for weight, image in zip(weights, images, strict=True):
        target += weight * image
    return Rendered([target])


def _at_every_sample(by_frame: Floats, hop: int, shape: tuple[int, ...]) -> Floats:
    """Interpolate (sources, frames) weights linearly to (sources, samples, channels)."""
    samples, channels = shape
    starts = by_frame.astype(np.float32)
    rises = np.diff(starts, append=starts[:, -1:])
    ramp = np.repeat(np.arange(hop, dtype=np.float32) / hop, channels)
    weights = starts[..., None] + rises[..., None] * ramp
    return weights.reshape(len(starts), -1, channels)[:, :samples]
