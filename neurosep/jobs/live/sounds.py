"""Open the sound of a live run, from a device's microphones or from a file with any stems."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neurosep import limits, offline
from neurosep.arrays import Floats
from neurosep.dsp.segments import BLOCK, AudioStream, cut
from neurosep.dsp.streaming import conformed
from neurosep.errors import InputError
from neurosep.files.audio.reading import open_audio
from neurosep.files.audio.sounds import open_sound
from neurosep.files.inputs import InputFile, about
from neurosep.files.results.sessions import Recorded
from neurosep.files.spool import Spool
from neurosep.jobs.live.request import LiveRequest, Named
from neurosep.jobs.proposals import SoundFiles
from neurosep.lab.devices import Device, find_device, playable_rate
from neurosep.live.settings import check_sound
from neurosep.separators import all_options
from neurosep.separators.stems import Stems
from neurosep.threads import default_threads

_ROUNDING = 1e-3  # the share of the mixture's power by which its stems' sum may miss it


class Sound(NamedTuple):
    """A Sound describes the audio input of a live run, which is either files or a microphone."""

    rate: int
    channels: int
    samples: int  # The run ends after this many samples at the latest.
    duration: float | None = None  # the file's length in seconds, whatever --duration says
    files: Sequence[AudioStream] = ()  # the mixture and then each stem, alike in rate and shape
    stems: Sequence[str] = ()
    microphone: Device | None = None
    inputs: Sequence[int] = ()  # the microphone's channels that are used, counted from 0
    warnings: Sequence[str] = ()
    has_own_stems: bool = True  # False if the given stems had to be located in the mixture

    def blocks(self, size: int) -> Iterator[Floats]:
        """Yield (samples, inputs) blocks of this size, with the files' channels as the columns."""
        starts = range(0, self.samples, BLOCK // size * size)
        spans = [range(start, min(start + starts.step, self.samples)) for start in starts]
        for sounds in zip(*(cut(file.blocks(), spans) for file in self.files), strict=True):
            inputs = np.hstack(sounds)
            yield from (inputs[start : start + size] for start in range(0, len(inputs), size))


def open_live_sound(
    request: LiveRequest, recorded: Recorded | None, speaker: Device | None
) -> Sound:
    """Open and check the run's sound. A file is resampled if the speaker cannot play its rate."""
    with about(request.audio):
        if isinstance(request.audio, Named):
            sound = _from_device(request.audio.name, request.microphones, request.audio_rate)
        else:
            sound = _from_recorded(recorded) if recorded else _from_files(request, request.audio)
            if speaker:
                sound = _at_rate(sound, playable_rate(speaker, sound.rate))
        check_sound(sound.rate, sound.channels, len(sound.stems))
    seconds = request.excerpt.duration or np.inf
    return sound._replace(samples=max(1, round(min(sound.samples, seconds * sound.rate))))


def _from_device(name: str, numbers: Sequence[int] | None, rate: int | None) -> Sound:
    device = find_device(name, "input")
    inputs = [number - 1 for number in numbers] if numbers else range(min(device.channels, 2))
    if max(inputs) >= device.channels or len(set(inputs)) < len(inputs):
        raise InputError(
            f"The device has inputs 1 to {device.channels}. List different input numbers in that "
            "range with --microphones, as in --microphones 1,2."
        )
    rate = rate or device.rate
    longest = limits.LIMITS["hours of audio"] * 3600 * rate
    return Sound(rate, len(inputs), longest, microphone=device, inputs=inputs)


def _from_recorded(recorded: Recorded) -> Sound:
    names = recorded.session.sounds
    files = [open_audio(recorded.folder / name, may_be_silent=True) for name in names]
    if len({(file.rate, file.channels) for file in files}) > 1:
        raise InputError(
            "The session's recorded sounds differ in their sampling rate or channels. Check that "
            "they have not been edited."
        )
    # The lengths can differ if the session was killed.
    shortest = min(files, key=lambda file: file.samples)
    return _of(shortest, files, recorded.session.stems)


def _from_files(request: LiveRequest, source: InputFile) -> Sound:
    """Open the mixture and any stems.

    Stems that do not add up to the mixture are first located in it, as `separate` does.
    """
    mixture = open_sound(source, request.audio_rate)
    if not request.stems:
        return _of(mixture, [mixture], [])
    limits.check("stems", len(request.stems))
    given = SoundFiles(request.stems, request.audio_rate, all_options()["stems"])
    if len(given) > 1 and _add_up(list(given.values()), mixture):
        return _of(mixture, [mixture, *given.values()], list(given))

    threads = default_threads()
    stems = Stems(stems=given).suited_to(mixture, True, threads)
    images = Spool(stems.unmix(mixture, offline.spans_of(mixture, stems), threads))

    def image(number: int) -> AudioStream:
        return mixture._replace(blocks=lambda: (block[number] for block in images))

    files = [mixture, *map(image, range(len(stems.source_names)))]
    return _of(mixture, files, stems.source_names)._replace(
        warnings=stems.warnings, has_own_stems=False
    )


def _add_up(stems: Sequence[AudioStream], mixture: AudioStream) -> bool:
    if any(stem[1:] != mixture[1:] for stem in stems):
        return False
    powers = np.zeros(2)
    for whole, *parts in zip(*(sound.blocks() for sound in [mixture, *stems]), strict=True):
        powers += [np.square(x, dtype=float).sum() for x in (whole - sum(parts), whole)]
    return bool(powers[0] < _ROUNDING * powers[1])


def _at_rate(sound: Sound, rate: int) -> Sound:
    samples = round(sound.samples * rate / sound.rate)
    files = [conformed(file, rate, samples) for file in sound.files]
    return sound._replace(rate=rate, samples=samples, files=files)


def _of(like: AudioStream, files: Sequence[AudioStream], stems: Sequence[str]) -> Sound:
    return Sound(like.rate, like.channels, like.samples, like.duration, files, stems)
