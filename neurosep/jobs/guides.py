"""Read what steers a separation: side information, a guide track, or EEG with its decoder."""

from neurosep.dsp.segments import AudioStream
from neurosep.errors import InputError
from neurosep.files.arrays.sides import read_side
from neurosep.files.arrays.signals import has_audio_suffix
from neurosep.files.audio.sounds import open_sound
from neurosep.files.inputs import about
from neurosep.jobs.requests import Request
from neurosep.pipelines import sides
from neurosep.pipelines.sides import Guide
from neurosep.separators.nmf import NMF


def load_guide(request: Request, mixture: AudioStream) -> Guide | None:
    """Return the side information that the request asks for, or None for a blind separation."""
    other = request.other_trial
    heard = open_sound(other.mix, other.audio_rate).duration if other else mixture.duration
    if request.random_side:
        guide = _at_random(request, mixture.duration)
    elif request.eeg:
        guide = _from_eeg(request, heard, mixture.duration)
    elif request.side and has_audio_suffix(request.side):
        guide = _from_audio(request, mixture)
    elif request.side:
        guide = Guide(*read_side(request.side, request.side_rate, request.side_start, heard))
        if other:
            guide = guide._replace(side=sides.borrowed(guide.side, heard, mixture.duration))
    else:
        return None
    if control := request.mixture_control:
        reference = open_sound(control.reference, mixture.rate, may_be_silent=True)
        side = sides.following_the_mixture(guide.side, mixture, reference, control.gain)
        return guide._replace(side=side)
    return guide


def _from_audio(request: Request, mixture: AudioStream) -> Guide:
    """Make side information from a guide track.

    Another trial's guide track is first lined up with that trial's mixture, and then fitted to the
    length of this one.
    """
    assert request.side
    other = request.other_trial
    heard = open_sound(other.mix, other.audio_rate) if other else mixture
    sound, seed = open_sound(request.side, None), request.options.get("seed", NMF.seed)
    with about(request.side):
        if request.side_rate:
            raise InputError("The file is audio, which has its own rate. Leave out --side-rate.")
        guide = sides.from_audio(sound, heard, request.side_start, seed)
    if other:
        return guide._replace(side=sides.borrowed(guide.side, heard.duration, mixture.duration))
    return guide


def _at_random(request: Request, duration: float) -> Guide:
    """Make random side information, with the rows and the dictionary of any given decoder."""
    from neurosep.files.results.decoders import load_decoder

    decoder = load_decoder(request.decoder) if request.decoder else None
    rows = decoder.model.estimated if decoder else request.options.get("components", NMF.components)
    side = sides.at_random(rows, duration, request.options.get("seed", NMF.seed))
    return Guide(side, "--random-side", [], decoder.dictionary if decoder else None)


def _from_eeg(request: Request, heard: float, duration: float) -> Guide:
    """Decode side information from the request's EEG.

    `heard` is the length of the sound that the EEG goes with, and `duration` is the length of the
    mixture. Both are in seconds.
    """
    from neurosep.files.recordings.reading import read_recording
    from neurosep.files.recordings.stretch import TOLERANCE_SECONDS
    from neurosep.files.results.decoders import load_decoder
    from neurosep.pipelines.decode import decode

    assert request.eeg and request.decoder
    if abs((request.excerpt.duration or heard) - heard) > TOLERANCE_SECONDS:
        raise InputError(
            f"--duration differs from the mixture's length of {heard:.2f} s. Leave it out."
        )
    decoder = load_decoder(request.decoder)
    recording = read_recording(request.eeg, request.excerpt, heard, decoder.channels)
    found = decode(recording, decoder, request.eeg)
    with about(request.eeg):
        return sides.from_eeg(
            found, decoder, request.refit, duration if request.other_trial else None
        )
