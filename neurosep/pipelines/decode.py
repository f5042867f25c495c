"""`decode`: from a recording to side information."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding.folds import guard_frames
from neurosep.decoding.memory import Seen
from neurosep.decoding.preprocessing import Eeg, resampled, resampled_marks, screened
from neurosep.decoding.response import Response
from neurosep.decoding.sign_hashes import white_rows
from neurosep.errors import InputError, Parameter, each_about
from neurosep.files.inputs import about, listed
from neurosep.files.recordings.electrodes import not_signals
from neurosep.files.recordings.reading import Recording
from neurosep.files.recordings.stretch import AllMarked
from neurosep.files.results.decoders import SavedDecoder


class Decoded(NamedTuple):
    side: Floats  # (rows, frames), at the decoder's rate
    eeg: Eeg
    white: Floats  # as `sketches.white_rows` gives it
    seen: Seen
    response: Response | None  # the decoder's, but with no curves if they were measured on this EEG
    warnings: list[str]


def decode(recording: Recording, decoder: SavedDecoder, name: object = "") -> Decoded:
    """Decode a recording. Whatever the decoder was trained on gets a fit that never saw it.

    Errors and warnings begin with the recording's `name`, if it has one.
    """
    model = decoder.model
    with about(name):
        require_fit(decoder, len(recording.data), recording.rate)
        eeg, warnings = cleaned(recording, model.rate, model.method.takes_raw_eeg)
        white = white_rows(eeg.slowed(model.rate))
        reach = guard_frames(model.lags, model.rate)
        seen, folds = decoder.memory.recall(recording.data, white > 0, reach)
        side = model.decode(eeg, folds)
    if recording.left_out:  # the decoder has no names to choose them by
        warnings.append(f"left out as no electrodes: {listed(recording.left_out)}")
    response = decoder.response
    if response and seen is not Seen.NEVER:
        response = response.unmeasured()
    return Decoded(side, eeg, white, seen, response, each_about(name, warnings))


def cleaned(recording: Recording, rate: float, is_raw: bool) -> tuple[Eeg, list[str]]:
    """Return the EEG at this rate, and a warning for each kind of channel that is set aside."""
    marked = recording.marked
    if is_raw:
        if recording.rate != rate:
            raise InputError(f"it is at {recording.rate:g} Hz, but the first trial is at {rate:g}")
        return Eeg(recording.data.astype(float), ~recording.marked_bad, marked), [
            *recording.warnings
        ]
    unmarked = (
        recording.data if marked is None else recording.data[:, np.flatnonzero(~marked)[:5000]]
    )
    counters = not_signals(unmarked) & ~recording.marked_bad
    data = resampled(recording.data, recording.rate, rate)
    if marked is not None:
        marked = resampled_marks(marked, data.shape[1])
        if np.sum(~marked) < rate / 2:
            raise AllMarked("nearly every moment of the stretch has a sample that is bad, or NaN")
    eeg, faults = screened(data, recording.marked_bad | counters, marked)
    faults |= {"marked bad": recording.marked_bad, "a counter or a flag": counters}
    names = np.array(recording.names or range(1, len(recording.data) + 1), str)
    found = {fault: ", ".join(names[flags]) for fault, flags in faults.items() if flags.any()}
    warnings = [f"left out as {fault}: channels {which}" for fault, which in found.items()]
    if marked is not None:
        warnings.append(f"left out as marked bad, or missing: {marked.sum() / rate:.1f} s")
    return eeg, [*recording.warnings, *warnings]


def require_fit(decoder: SavedDecoder, channels: int, rate: float) -> None:
    """Raise InputError unless the decoder can take so many channels, at this rate in Hz."""
    if channels != decoder.model.channels:
        raise InputError(
            f"has {channels} channels, but the decoder was trained on {decoder.model.channels}; "
            "choose the same ",
            Parameter("channels"),
        )
    decoder.model.check_rate(rate)
