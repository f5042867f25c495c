"""Prepare the side information that steers a separation, or that serves as a control."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosep.arrays import Floats, centred, interpolated, standardised
from neurosep.attention.matched import MatchedRows
from neurosep.attention.side import Shares, Side, place_side
from neurosep.decoding.memory import Seen
from neurosep.decoding.preprocessing import RATE, Eeg
from neurosep.decoding.sign_hashes import white_rows
from neurosep.decoding.signatures import signature
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.spectrogram import Dictionary
from neurosep.errors import InputError, Message, Parameter
from neurosep.features import confounds, envelope, guide_track
from neurosep.seeds import Stage, random_stream

if TYPE_CHECKING:
    from neurosep.files.results.decoders import SavedDecoder
    from neurosep.pipelines.decode import Decoded

_LEAST_GUIDE_SECONDS = 1
_MOVED_SHARE = 0.382  # This shift, the golden section of a side's length, falls on no beat.


class Guide(NamedTuple):
    """A Guide holds the side information for one separation, and facts about its origin."""

    side: Side
    rate_from: str
    warnings: list[str]
    dictionary: Dictionary | None = None
    seen: Seen = Seen.NEVER  # whether the decoder was trained on this EEG
    eeg_signature: str | None = None
    offset: float | None = None  # the time in a guide track at which the mixture starts

    def signature(self, duration: float) -> str:
        """Return the signature of the EEG or, without EEG, of the side's first `duration` seconds.

        A signature is a short text by which a table shows that a trial is listed twice.
        """
        if self.eeg_signature is not None:
            return self.eeg_signature
        row = self.side.as_one_row().at(np.arange(max(2, round(duration * RATE))) / RATE)
        return signature(white_rows(Eeg(row, np.ones(1, bool))))


def from_eeg(found: "Decoded", decoder: "SavedDecoder", refit: bool, looped: float | None) -> Guide:
    """Return a Guide that steers by decoded EEG.

    With `refit`, the decoder may be fitted again during the separation. For a control that uses
    another trial's EEG, `looped` is the number of seconds to which that EEG is cut or looped.
    """
    model, decoded, eeg, seen = decoder.model, found.side, found.eeg, found.seen
    if looped:
        frames = looped * model.rate
        decoded, eeg = _looped(decoded, frames), Eeg(_looped(eeg.data, frames), eeg.usable)
        seen = Seen.NEVER  # Training on another trial's EEG is no help with this mixture.
    if refit:
        again = model.method.refitter(model, model.method.prepare(eeg), decoded)
        side = Side(decoded, model.rate, refit=again, response=found.response)
    else:  # Round the side as `decode` does when it saves one, so both ways give the same stems.
        saved, duration = decoded.astype(np.float32), decoded.shape[1] / model.rate
        side = place_side(saved, duration, model.rate, response=found.response)
    own = signature(found.white)
    return Guide(side, "the decoder", found.warnings, decoder.dictionary, seen, own)


def from_audio(sound: AudioStream, mixture: AudioStream, start: float | None, seed: int) -> Guide:
    """Return a Guide that steers by a guide track, which is a recording of the wanted part.

    `start` is the time in the guide track at which the mixture starts, in seconds. If it is None,
    the two recordings are lined up automatically.
    """
    if sound.duration - (start or 0) < _LEAST_GUIDE_SECONDS:
        raise InputError(
            f"The guide track is too short. It needs at least {_LEAST_GUIDE_SECONDS} s of audio "
            "from the time at which the mixture starts."
        )
    found = guide_track.analyse(sound, mixture, start, random_stream(seed, Stage.SIDE))
    side = place_side(found.rows, mixture.duration, RATE, start=0)._replace(is_guide_track=True)
    if found.offset is None:
        warning = Message(
            "The guide track could not be lined up with the mixture, so they are taken to start "
            "together. If they do not, give the time in the guide track at which the mixture "
            "starts with ",
            Parameter("side_start"),
            ".",
        )
        return Guide(side, "the guide track", [warning])
    if found.shares is not None:
        side = side._replace(shares=Shares(found.shares, found.hz))
    return Guide(side, "the guide track", [], offset=found.offset)


def at_random(rows: int, duration: float, seed: int) -> Side:
    """Return `duration` seconds of Gaussian noise, the paper's baseline side information."""
    rng = random_stream(seed, Stage.SIDE)
    return Side(rng.standard_normal((rows, round(duration * RATE) + 1)), int(RATE))


def borrowed(side: Side, heard: float, duration: float) -> Side:
    """Cut or loop another trial's side, which lasted `heard` seconds, to `duration` seconds."""
    frames = np.arange(side.rows.shape[1])[round(side.start * side.rate) :]
    frames = _looped(frames[None, : max(1, round(heard * side.rate))], duration * side.rate)[0]
    missing = None if side.missing is None else side.missing[frames]
    return side._replace(rows=side.rows[:, frames], start=0, missing=missing, shares=None)


def following_the_mixture(
    side: Side, mixture: AudioStream, reference: AudioStream, gain: float
) -> Side:
    """Return a control side, as from a listener who follows the mixture and attends to nothing.

    The envelope of the `reference` source is raised by the factor `gain` within the mixture's
    envelope. The part of the side that this envelope explains stays in place, and the rest of the
    side is shifted in time.
    """
    rows = side.rows[:, round(side.start * side.rate) :][:, : round(mixture.duration * side.rate)]
    places = np.arange(rows.shape[1]) * RATE / side.rate

    def envelopes(sound: AudioStream) -> Floats:
        """Return three kinds of envelope, because we cannot know which kind the side follows."""
        compressed = interpolated(envelope.analyse(sound), places)
        amplitude = (compressed - compressed.min()) ** (1 / envelope.COMPRESSION)
        by_bands = interpolated(envelope.band_sums(sound), 2 * places)
        return standardised(np.vstack([amplitude, by_bands]))

    followed = confounds.with_more_of(envelopes(reference), envelopes(mixture), gain)
    explained = confounds.explained_by(followed[:, None], rows, side.rate)
    if side.matched:
        last = slice(-len(side.matched), None)
        matched = MatchedRows(rows[last], np.ones(rows.shape[1], bool), side.rate, side.matched)
        explained[last] = matched.explained_by(followed)
    moved = np.roll(centred(rows) - explained, round(_MOVED_SHARE * rows.shape[1]), axis=1)
    return Side(explained + moved, side.rate, response=side.response)


def _looped(rows: np.ndarray, frames: float) -> np.ndarray:
    return rows.take(np.arange(max(1, round(frames))), axis=1, mode="wrap")
