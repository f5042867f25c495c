"""Decide which solos may be used with a mixture, for any separator that takes solos."""

from itertools import combinations

from neurosep.dsp.copies import is_excerpt
from neurosep.dsp.segments import AudioStream
from neurosep.errors import InputError, Parameter
from neurosep.options import Sounds
from neurosep.separators.solos.presence import absent


def usable_solos(mixture: AudioStream, given: Sounds) -> tuple[Sounds, list[str]]:
    """Return the solos whose sources are in the mixture, and a warning for each other solo.

    Raise InputError if a solo is a copy of the mixture or of another solo.
    """
    for name, solo in given.items():
        if _overlap(solo, mixture):
            raise InputError(
                f"The solo {name} is a copy of the mixture, or of a part of it. Give other "
                "material from that source, or give the source's own track with ",
                Parameter("stems", flag="stem"),
                ".",
            )
    for first, second in combinations(given, 2):
        if _overlap(given[first], given[second]):
            raise InputError(
                f"The solo {second} is the same sound as the solo {first}. Leave out one of the "
                "two."
            )
    verdicts = zip(given, absent(mixture, list(given.values())), strict=True)
    foreign = [name for name, is_absent in verdicts if is_absent]
    warnings = [
        f"The solo {name} does not sound like any source in this mixture, so it was set aside. "
        "Check that it belongs to this trial."
        for name in foreign
    ]
    return {name: solo for name, solo in given.items() if name not in foreign}, warnings


def _overlap(first: AudioStream, second: AudioStream) -> bool:
    return is_excerpt(first, second) or is_excerpt(second, first)
