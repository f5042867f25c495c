"""The offline separator teaches causal filters, on audio that has gone by."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp import fir
from neurosep.dsp.offsets import without_offset
from neurosep.dsp.segments import AudioStream
from neurosep.live.layout import Layout
from neurosep.spatial import directions, suitability, survey, unmixing
from neurosep.spatial.directions import Direction

MOST_SECONDS = 30  # more audio teaches no more
_LONG_SECONDS = 12  # in less, talkers cannot be counted, and long filters would fit the noise
_FIT_ITERATIONS = 20, 40  # for long filters, and for short ones, where they cost little


class FilterEstimate(NamedTuple):
    filters: Floats  # (sources, channels, channels, taps)
    directions: list[Direction]


class EstimationFailed(NamedTuple):
    """Why there is no lesson, if it is not just that one talker was alone."""

    is_turning: bool = False
    has_no_places: bool = False  # it is music, which filters would only cut up


def learn(audio: Floats, layout: Layout, sources: int | None) -> FilterEstimate | EstimationFailed:
    """From (samples, channels). Unless `sources` is given, they are counted."""
    rate = layout.rate
    audio = without_offset(audio)
    if unmixing.independent_channels(unmixing.channel_products(audio[::3])) < 2:
        return EstimationFailed()
    audio = audio / np.abs(audio).max()
    whole = range(len(audio))
    mixture = AudioStream.from_array(audio, rate)
    is_music, advantage, probed = suitability.examine(mixture, [whole], threads=1)
    if advantage <= 0:
        return EstimationFailed(has_no_places=True)

    if len(audio) >= _LONG_SECONDS * rate and not is_music:
        stretch = survey.latest(mixture, sources, probed)
        if stretch.is_turning:
            return EstimationFailed(is_turning=True)
        audio = audio[stretch.samples.start :]
        count, made = max(len(stretch.directions), 2), stretch.probes
        may_be_panned = not any(each.has_delay for each in stretch.directions)
    else:
        count, made = sources or 2, probed[whole]
        may_be_panned = is_music or not directions.of_image(audio, rate).has_delay
    images = unmixing.unmix(audio, rate, count, 0, 1, made, may_be_panned)
    images = images[images.any(axis=(1, 2))]
    if len(images) < 2:
        return EstimationFailed()

    is_short = len(audio) < _LONG_SECONDS * rate
    taps = layout.most_taps // 2 if is_short else layout.most_taps
    wanted = images.mT.reshape(-1, len(audio))
    correlations = fir.correlate(audio, wanted, taps, layout.look_ahead)
    filters = fir.fit(correlations, _FIT_ITERATIONS[is_short])
    found = [directions.of_image(image, rate) for image in images]
    return FilterEstimate(
        filters.reshape(len(images), layout.channels, layout.channels, taps), found
    )


def seconds_to_learn(seconds: float, layout: Layout, sources: int | None) -> float:
    """What a lesson on so much audio is allowed. On one core, two talkers take a third or less."""
    load = (1 + layout.rate * layout.channels / 32_000) / 2  # some of the work is at a fixed rate
    may_be_many = seconds >= _LONG_SECONDS if sources is None else sources > 2
    return 0.25 + seconds * load * (0.3 if may_be_many else 0.08)
