"""Check that the given stems belong to a mixture."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Floats, centred, divided
from neurosep.dsp.copies import SAME, shared_power, slowed, views
from neurosep.dsp.segments import AudioStream, lay_out
from neurosep.dsp.streaming import mixed_down
from neurosep.errors import InputError
from neurosep.options import Sounds
from neurosep.separators.stems.filters import Filters
from neurosep.separators.stems.images import HOP_SECONDS, side_by_side
from neurosep.separators.stems.rest import HOP, powers, standing_out

_MATCH_LAGS = 150
# The window is short, so that no filter can make up for a stem that is out of step.
_WINDOW = 4 * HOP
# A stem's length may differ from the mixture's by this much. Padding and codecs add less.
_SLACK_SECONDS, _SLACK_SHARE = 1.0, 0.01
_BELONGS_Z = 5.0  # This z-score is beyond chance, even at the best of all the lags.
_LAG_SECONDS = 0.1  # The filters can make up for a delay of this length.
_FAINT = 1e-3  # as a share of the mixture's power
_FEW_VALUES = 16  # Noise in the last bits takes at most this many different values.
# These are shares of a sound's power.
_NEARLY_ALL, _SOME, _HARDLY_ANY = 0.95, 0.2, 0.03
_FOLLOWS = 0.3  # This is a correlation of spectrograms. Two different sources reach 0.1.


def sounding_stems(mixture: AudioStream, given: Sounds) -> Sounds:
    """Return the given stems that are not silent.

    Raise InputError if all are silent, or if a stem is not in the mixture, is out of step with it,
    or is a copy of the mixture or of another stem.
    """
    stems = {name: stem for name, stem in given.items() if _power(stem)}
    faint = [name for name, stem in stems.items() if _power(stem) < _FAINT * _power(mixture)]
    for name in faint:
        if _is_empty(stems[name], _without(name, stems), mixture):
            del stems[name]
    if not stems:
        raise InputError("Every stem is silent. Give the files that hold the sources' sound.")
    _require_in_step(mixture, stems)
    _require_no_copies(mixture, stems)
    return stems


def _is_empty(stem: AudioStream, others: Sequence[AudioStream], mixture: AudioStream) -> bool:
    """Return whether a faint stem holds only noise, or only traces of the other stems."""
    if _share_explained([stem], mixture, others) > _SOME:
        return False
    if all(len(np.unique(block)) <= _FEW_VALUES for block in stem.blocks()):
        return True
    cells = (powers(audio) for (audio,) in _pieces(stem, []))
    changing, whole = np.sum([(standing_out(each), each.sum()) for each in cells], axis=0)
    if changing < _HARDLY_ANY * whole:
        return True
    return bool(others) and _share_held(others, mixture) > 0.99


def _require_in_step(mixture: AudioStream, stems: Sounds) -> None:
    for name, stem in stems.items():
        slack = max(_SLACK_SECONDS, _SLACK_SHARE * mixture.duration)
        if abs(stem.duration - mixture.duration) > slack:
            raise InputError(
                f"The stem {name} does not belong to this mixture: it lasts {stem.duration:.2f} "
                f"s, but the mixture lasts {mixture.duration:.2f} s. Give stems that cover the "
                "same stretch of time as the mixture."
            )
    lagged = np.zeros(())
    for parts in _pieces(mixture, list(stems.values())):
        whole, *sounds = map(_fine_structure, parts)
        lagged = lagged + np.array([_lagged_match(sound, whole) for sound in sounds])
    for name, match in zip(stems, lagged, strict=True):
        excess = match - np.median(match)
        z = divided(excess, 1.48 * np.median(np.abs(excess)))
        lag = (z.argmax() - len(z) // 2) * HOP_SECONDS
        if z.max() >= _BELONGS_Z and abs(lag) <= _LAG_SECONDS:
            continue
        # Repeated notes match at many lags, so the waveform decides in that case.
        if _share_explained([stems[name]], mixture, _without(name, stems)) > _NEARLY_ALL:
            continue
        if z.max() < _BELONGS_Z:
            raise InputError(
                f"The stem {name} does not belong to this mixture: its sound was not found in the "
                "mixture. Check that both files are from the same trial."
            )
        raise InputError(
            f"The stem {name} does not belong to this mixture at its present timing: it runs "
            f"{abs(lag):.1f} s {'early' if lag > 0 else 'late'}. Trim the files so that they "
            "start together."
        )


def _require_no_copies(mixture: AudioStream, stems: Sounds) -> None:
    names = list(stems)
    downmixes = [mixed_down(sound) for sound in (mixture, *stems.values())]
    heard = [downmixes[0], *(_channel(mixture, n) for n in range(mixture.channels))]
    heard = heard if mixture.channels > 1 else heard[:1]
    own = range(len(names))
    same = [*combinations(own, 2), *product(own, range(len(own), len(own) + len(heard)))]
    for audio, downmix, *given in _pieces(mixture, downmixes):
        rows = [*np.hstack(given).T, *views(audio, downmix)]
        same = [pair for pair in same if _are_same(rows[pair[0]], rows[pair[1]])]
        if not same:
            return
    for first, second in same:
        name = names[first]
        if second in own:
            raise InputError(
                f"The stem {names[second]} is the same sound as the stem {name}. Leave out one of "
                "the two."
            )
        view = second - len(own)
        stem, others = stems[name], _without(name, stems)
        if view and _is_alone(stem, others, heard[1:view] + heard[view + 1 :]):
            continue
        if not _leaves_a_softer_source(stem, others, heard[view]):
            what = f"channel {view} of the mixture" if view else "the mixture"
            raise InputError(f"The stem {name} is the same sound as {what}. Leave out that stem.")


def _are_same(first: Floats, second: Floats) -> bool:
    return not (first.any() or second.any()) or shared_power(first, second) > SAME


def _is_alone(
    stem: AudioStream, others: Sequence[AudioStream], channels: Sequence[AudioStream]
) -> bool:
    """Return whether a stem that equals a channel is the only source in that channel."""
    return any(sounds and _share_held(sounds, stem) < _SOME for sounds in (others, channels))


def _leaves_a_softer_source(
    stem: AudioStream, others: Sequence[AudioStream], heard: AudioStream
) -> bool:
    """Return whether the little that a stem leaves of a mono sound is another source."""
    if others and _share_held(others, heard) > _SOME:  # The other stems are not soft.
        return False
    if others and _share_explained(others, heard, [stem]) > _SOME:
        return True
    sums = np.zeros(5)
    for audio, given in _levelled_pieces(heard, [stem]):
        (image,) = Filters.fit(audio, [given], 2 * _WINDOW).images()
        left = powers(audio - image)
        a, b = (centred(cells**0.25).ravel() for cells in (left, powers(image)))
        sums += np.array([standing_out(left), left.sum(), a @ b, a @ a, b @ b])
    changing, whole, ab, aa, bb = sums
    # A real source neither follows the stem, as codec noise does, nor is steady, as dither is.
    return bool(ab < _FOLLOWS * np.sqrt(aa * bb) and changing > _SOME * whole)


def _share_held(stems: Sequence[AudioStream], sound: AudioStream) -> float:
    """Return the share of a sound's power that the stems hold, without amplifying bleed."""
    sums = np.zeros(2)
    for audio, *given in _levelled_pieces(sound, stems):
        images = Filters.fit(audio, given, _WINDOW).beside_a_rest().images()
        sums += np.sum((audio - images.sum(axis=0)) ** 2), np.sum(audio**2)
    return 1 - float(divided(*sums))


def _share_explained(
    stems: Sequence[AudioStream], sound: AudioStream, others: Sequence[AudioStream]
) -> float:
    """Return how much the stems explain of what the other stems leave of a sound.

    The result is a share of the power, averaged over the bins by the stems' own power in each.
    """
    sums = np.zeros(())
    for audio, *given in _levelled_pieces(sound, [*others, *stems]):
        known, new = given[: len(others)], given[len(others) :]
        before, after = (
            audio - Filters.fit(audio, some, _WINDOW).images().sum(axis=0) if some else audio
            for some in (known, given)
        )
        sums = sums + np.array([powers(x).sum(1) for x in (audio, np.hstack(new), before, after)])
    whole, own, before, after = sums
    shares = divided(before - after, before + 1e-6 * whole)
    return float(divided(shares @ own, own.sum()))


def _levelled_pieces(sound: AudioStream, others: Sequence[AudioStream]) -> Iterator[list[Floats]]:
    levels = [np.float32(_power(each) ** 0.5) for each in (sound, *others)]
    return (list(map(divided, parts, levels)) for parts in _pieces(sound, others))


def _pieces(sound: AudioStream, others: Sequence[AudioStream]) -> Iterator[tuple[Floats, ...]]:
    """Return each segment of the sound together with the others, at the comparison rate."""
    slow = slowed(sound)
    return side_by_side(slow, others, lay_out(slow, HOP))


def _without(name: str, stems: Sounds) -> list[AudioStream]:
    return [stem for other, stem in stems.items() if other != name]


def _channel(sound: AudioStream, number: int) -> AudioStream:
    return sound._replace(blocks=lambda: (x[:, [number]] for x in sound.blocks()), channels=1)


def _power(sound: AudioStream) -> float:
    total = sum(np.square(block, dtype=np.float64).sum() for block in sound.blocks())
    return float(total / (sound.samples * sound.channels))


def _fine_structure(audio: Floats) -> Floats:
    """Return the (bins, frames) spectral detail that tells a sound from similar sounds.

    The detail does not depend on the sound's level or phase.
    """
    levels = powers(divided(audio, np.abs(audio).max())) ** 0.25
    partials = levels - uniform_filter1d(levels, 9, axis=0)
    return partials - uniform_filter1d(partials, 9, axis=1)


def _lagged_match(stem: Floats, mixture: Floats) -> Floats:
    """Return the inner product of two fine structures at each delay of the stem.

    The middle value is that for no delay.
    """
    frames = stem.shape[1]
    circular = fft.irfft(np.sum(fft.rfft(mixture) * fft.rfft(stem).conj(), axis=0), frames)
    lags = min(_MATCH_LAGS, (frames - 1) // 2)
    return circular[np.arange(-lags, lags + 1)]
