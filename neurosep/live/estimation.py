"""Estimate causal filters by fitting them to what the offline separator makes of past audio."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp import fir
from neurosep.dsp.offsets import without_offset
from neurosep.dsp.segments import AudioStream
from neurosep.live.layout import Layout
from neurosep.spatial import directions, suitability, survey, unmixing
from neurosep.spatial.directions import Direction

MOST_SECONDS = 30  # More audio than this gives no better filters.
# In less audio than this, talkers cannot be counted, and long filters would fit the noise.
_LONG_SECONDS = 12
# These are for long filters and for short ones. Iterations on short filters cost little.
_FIT_ITERATIONS = 20, 40


class FilterEstimate(NamedTuple):
    """A FilterEstimate holds a causal filter and a direction for each source that was found."""

    filters: Floats  # (sources, channels, channels, taps)
    directions: list[Direction]


class EstimationFailed(NamedTuple):
    """An EstimationFailed says why no filters could be estimated.

    If neither field is set, the audio simply did not hold two sources, as when one talker was
    alone.
    """

    is_turning: bool = False  # The listener's head was turning.
    # The audio is music whose sources have no clear places, so filters would only cut it up.
    has_no_places: bool = False


def learn(audio: Floats, layout: Layout, sources: int | None) -> FilterEstimate | EstimationFailed:
    """Estimate a filter for each source from (samples, channels) of audio.

    The sources are counted unless `sources` gives their number.
    """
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
    """Return the time, in seconds, that is allowed for a filter estimate from this much audio.

    On one core, an estimate for two talkers takes a third of that time or less.
    """
    # Part of the work is done at a fixed rate, whatever the rate of the sound.
    load = (1 + layout.rate * layout.channels / 32_000) / 2
    may_be_many = seconds >= _LONG_SECONDS if sources is None else sources > 2
    return 0.25 + seconds * load * (0.3 if may_be_many else 0.08)
