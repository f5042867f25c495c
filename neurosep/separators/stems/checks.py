"""Whether given stems belong to a mixture."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import soxr
from scipy import fft
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Floats, divided
from neurosep.dsp.segments import AudioStream, Span
from neurosep.dsp.stft import magnitudes
from neurosep.errors import InputError
from neurosep.separators.options import Sounds
from neurosep.separators.stems.images import HOP_SECONDS, side_by_side

_MATCH_RATE, _MATCH_LAGS = 8000, 150
_SLACK_SECONDS, _SLACK_SHARE = 1.0, 0.01  # of a stem's length; padding and codecs add less
_BELONGS_Z = 5.0
_LAG_SECONDS = 0.1  # that the filters make up for
_SAME_SOUND = 0.999


def require_stems_of(mixture: AudioStream, stems: Sounds, spans: Sequence[Span]) -> None:
    """Refuse stems that are of something else, out of step with the mixture, or the same."""
    for name, stem in stems.items():
        slack = max(_SLACK_SECONDS, _SLACK_SHARE * mixture.duration)
        if abs(stem.duration - mixture.duration) > slack:
            raise InputError(
                f"the stem {name} does not belong to this mixture: it lasts {stem.duration:.2f} s, "
                f"and the mixture {mixture.duration:.2f} s; give stems of the same stretch"
            )
    lagged = gram = np.zeros(())
    for parts in side_by_side(mixture, list(stems.values()), spans):
        sounds = [_fine_structure(part, mixture.rate) for part in parts]
        lagged = lagged + np.array([_lagged_match(s, sounds[0]) for s in sounds[1:]])
        gram = gram + np.array([[np.vdot(a, b) for a in sounds] for b in sounds])
    for name, match in zip(stems, lagged, strict=True):
        centred = match - np.median(match)
        z = divided(centred, 1.48 * np.median(np.abs(centred)))
        lag = (z.argmax() - len(z) // 2) * HOP_SECONDS
        if z.max() < _BELONGS_Z:
            raise InputError(
                f"the stem {name} does not belong to this mixture: its sound is not in it; "
                "check that both are from the same trial"
            )
        if abs(lag) > _LAG_SECONDS:
            raise InputError(
                f"the stem {name} does not belong to this mixture as it is: it runs "
                f"{abs(lag):.1f} s {'early' if lag > 0 else 'late'}; trim them to start together"
            )
    names = ["the mixture", *(f"the stem {name}" for name in stems)]
    for (i, first), (j, second) in combinations(enumerate(names), 2):
        if gram[i, j] > _SAME_SOUND * np.sqrt(gram[i, i] * gram[j, j]):
            raise InputError(f"{second} is the same sound as {first}; leave it out")


def _fine_structure(audio: Floats, rate: int) -> Floats:
    """(bins, frames): what marks out one sound from others like it, whatever its level or phase."""
    slow = soxr.resample(divided(audio, np.abs(audio).max()), rate, _MATCH_RATE, "LQ")
    hop = round(HOP_SECONDS * _MATCH_RATE)
    levels = np.sqrt(magnitudes(slow, 2 * hop, hop))
    partials = levels - uniform_filter1d(levels, 9, axis=0)
    return partials - uniform_filter1d(partials, 9, axis=1)


def _lagged_match(stem: Floats, mixture: Floats) -> Floats:
    """Two fine structures' inner product as the stem is delayed, with no delay in the middle."""
    frames = stem.shape[1]
    circular = fft.irfft(np.sum(fft.rfft(mixture) * fft.rfft(stem).conj(), axis=0), frames)
    lags = min(_MATCH_LAGS, (frames - 1) // 2)
    return circular[np.arange(-lags, lags + 1)]
