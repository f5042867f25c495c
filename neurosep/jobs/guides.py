"""What steers a separation: a side file, or a side decoded from EEG."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, centred, interpolated, standardised
from neurosep.attention.side import Side, place_side
from neurosep.decoding import confounds, stimulus
from neurosep.decoding.memory import Seen
from neurosep.decoding.preprocessing import RATE, Eeg
from neurosep.decoding.signatures import signature
from neurosep.decoding.sketches import white_rows
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.spectrogram import Dictionary
from neurosep.errors import InputError
from neurosep.files.arrays.clocks import MOST_TRIAL_TIME
from neurosep.files.arrays.signals import read_continuous
from neurosep.files.audio.sounds import open_sound
from neurosep.files.inputs import InputFile, about
from neurosep.files.results.responses import response_beside
from neurosep.jobs.requests import MixtureControl, Request
from neurosep.seeds import Stage, random_stream
from neurosep.separators.nmf import NMF

_RANDOM_RATE = 32  # as a decoder gives
_MOVED_SHARE = 0.382  # of a side: the golden section, which falls on no beat
_MOST_FRAMING_SECONDS = 0.25  # a first frame this late is the centre of the first window


class Guide(NamedTuple):
    side: Side
    rate_from: str
    warnings: list[str]
    dictionary: Dictionary | None = None
    seen: Seen = Seen.NEVER  # by the decoder, in training
    eeg_signature: str | None = None

    def signature(self, duration: float) -> str:
        """That of its EEG, or else of the side itself."""
        if self.eeg_signature is not None:
            return self.eeg_signature
        row = self.side.as_one_row().at(np.arange(max(2, round(duration * RATE))) / RATE)
        return signature(white_rows(Eeg(row, np.ones(1, bool))))


def load_guide(request: Request, duration: float) -> Guide | None:
    """For a mixture of this many seconds. Another trial's side is cut or looped to fit it."""
    if request.random_side:
        return _at_random(request, duration)
    other = request.other_trial
    heard = open_sound(other.mix, other.audio_rate).duration if other else duration
    if request.eeg:
        return _from_eeg(request, heard, duration)
    if not request.side:
        return None
    guide = read_guide(request.side, request.side_rate, request.side_start, heard)
    if other:
        side = guide.side
        frames = np.arange(side.rows.shape[1])[round(side.start * side.rate) :]
        frames = _looped(frames[None, : max(1, round(heard * side.rate))], duration * side.rate)[0]
        missing = None if side.missing is None else side.missing[frames]
        return guide._replace(
            side=side._replace(rows=side.rows[:, frames], start=0, missing=missing)
        )
    return guide


def following_the_mixture(guide: Guide, mixture: AudioStream, control: MixtureControl) -> Guide:
    """The side as it would be with no attention: all that the mixture does not explain is moved."""
    side = guide.side
    rows = side.rows[:, round(side.start * side.rate) :][:, : round(mixture.duration * side.rate)]
    places = np.arange(rows.shape[1]) * RATE / side.rate

    def envelopes(sound: AudioStream) -> Floats:
        """Of three kinds, as we cannot know which the side follows."""
        envelope = interpolated(stimulus.envelope(sound), places)
        amplitude = (envelope - envelope.min()) ** (1 / stimulus.COMPRESSION)
        by_bands = interpolated(stimulus.band_sums(sound), 2 * places)
        return standardised(np.vstack([amplitude, by_bands]))

    reference = open_sound(control.reference, mixture.rate, may_be_silent=True)
    followed = confounds.with_more_of(envelopes(reference), envelopes(mixture), control.gain)
    explained = confounds.explained_by(followed[:, None], rows, side.rate)
    moved = np.roll(centred(rows) - explained, round(_MOVED_SHARE * rows.shape[1]), axis=1)
    return guide._replace(side=Side(explained + moved, side.rate, response=side.response))


def _looped(rows: np.ndarray, frames: float) -> np.ndarray:
    return rows.take(np.arange(max(1, round(frames))), axis=1, mode="wrap")


def _at_random(request: Request, duration: float) -> Guide:
    """The paper's baseline. A decoder lends it its dictionary, and its number of rows."""
    from neurosep.files.results.decoders import load_decoder

    decoder = load_decoder(request.decoder) if request.decoder else None
    components = request.options.get("components", NMF.components)
    rng = random_stream(request.options.get("seed", NMF.seed), Stage.SIDE)
    rows = decoder.model.weights.shape[2] if decoder else components
    noise = rng.standard_normal((rows, round(duration * _RANDOM_RATE) + 1))
    return Guide(
        Side(noise, _RANDOM_RATE), "--random-side", [], decoder.dictionary if decoder else None
    )


def read_guide(
    source: InputFile,
    rate: float | None,
    start: float | None,
    duration: float | None,
) -> Guide:
    """For a mixture of this many seconds, or with None for one as long as the side."""
    signal = read_continuous(source, "the side", rate)
    warnings = list(signal.warnings)
    first_time = signal.first_time
    known_rate = rate or signal.rate
    rows = signal.rows
    with about(source):
        if known_rate and start is not None:
            if start < first_time - 2 / known_rate:
                raise InputError(f"its times begin at {first_time:g} s, after --side-start")
            start = max(0.0, start - first_time)
        elif known_rate and first_time < -1 / known_rate:  # the mixture starts at time 0
            start = -first_time
        elif known_rate and 2 / known_rate < first_time < MOST_TRIAL_TIME:
            if first_time <= _MOST_FRAMING_SECONDS:
                rows = np.pad(rows, [(0, 0), (round(first_time * known_rate), 0)], "edge")
            else:
                warnings.append(
                    f"{source}: its times begin at {first_time:g} s, which is taken as the start "
                    "of the mixture"
                )
        if duration is None:
            if not known_rate:
                raise InputError("the file does not give its rate; add --side-rate")
            duration = max(rows.shape[1] / known_rate - (start or 0), 0)
        side = place_side(rows, duration, known_rate, start)
    warnings += [f"{source}: {warning}" for warning in side.warnings()]
    origin = "--side-rate" if rate else "the file" if signal.rate else "the mixture's length"
    return Guide(side._replace(response=response_beside(source)), origin, warnings)


def _from_eeg(request: Request, heard: float, duration: float) -> Guide:
    """`heard` is the seconds of sound that the EEG goes with, and `duration` the mixture's."""
    from neurosep.decoding.model import Refitter
    from neurosep.files.recordings.prepared import decode_file
    from neurosep.files.recordings.stretch import TOLERANCE_SECONDS
    from neurosep.files.results.decoders import load_decoder

    assert request.eeg and request.decoder
    if abs((request.excerpt.duration or heard) - heard) > TOLERANCE_SECONDS:
        raise InputError(f"--duration differs from the mixture's {heard:.2f} s; leave it out")
    decoder = load_decoder(request.decoder)
    model = decoder.model
    found = decode_file(request.eeg, request.excerpt, decoder, heard)
    decoded, eeg, seen, response = found.side, found.eeg, found.seen, found.response
    if request.other_trial:
        frames = duration * model.rate
        decoded, eeg = _looped(decoded, frames), Eeg(_looped(eeg.data, frames), eeg.usable)
        seen = Seen.NEVER  # what it has learnt there is no help with this mixture
    if request.refit:
        side = Side(decoded, model.rate, refit=Refitter(model, eeg, decoded))
    else:  # just as if `decode` had saved it, so that both ways give the same stems
        with about(request.eeg):
            side = place_side(decoded.astype(np.float32), decoded.shape[1] / model.rate, model.rate)
    side = side._replace(response=response)
    return Guide(
        side, "the decoder", found.warnings, decoder.dictionary, seen, signature(found.white)
    )
