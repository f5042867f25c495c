"""Decode a recording of EEG into side information."""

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
from neurosep.wording import counted


class Decoded(NamedTuple):
    """Decoded holds the side information from one recording, and the cleaned EEG behind it."""

    side: Floats  # (rows, frames), at the decoder's rate
    eeg: Eeg
    white: Floats  # the whitened EEG, from `sign_hashes.white_rows`
    seen: Seen
    # The decoder's response. Its curves are removed if they were measured on this very EEG.
    response: Response | None
    warnings: list[str]


def decode(recording: Recording, decoder: SavedDecoder, name: object = "") -> Decoded:
    """Decode a recording, using held-out weights for any EEG that the decoder was trained on.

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
    if recording.left_out:  # The decoder has no channel names, so rules chose the channels.
        warnings.append(
            "These channels are left out, because they do not seem to be electrodes: "
            f"{listed(recording.left_out)}."
        )
    response = decoder.response
    if response and seen is not Seen.NEVER:
        response = response.unmeasured()
    return Decoded(side, eeg, white, seen, response, each_about(name, warnings))


def cleaned(recording: Recording, rate: float, is_raw: bool) -> tuple[Eeg, list[str]]:
    """Resample the EEG to `rate` Hz and flag its unusable channels. Return it with any warnings.

    With `is_raw`, the EEG is returned as it is, and must already have that rate.
    """
    marked = recording.marked
    if is_raw:
        if recording.rate != rate:
            raise InputError(
                f"The EEG is sampled at {recording.rate:g} Hz, but the first trial is at "
                f"{rate:g} Hz. Without preprocessing, all trials must have the same rate."
            )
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
            raise AllMarked(
                "Nearly every moment of this stretch of EEG has a sample that is marked bad or is "
                "NaN. Choose another stretch."
            )
    eeg, faults = screened(data, recording.marked_bad | counters, marked)
    faults |= {"marked bad": recording.marked_bad, "a counter or a flag": counters}
    names = np.array(recording.names or range(1, len(recording.data) + 1), str)
    warnings = [
        f"Every channel that is {fault} is left out, namely "
        f"{'channels' if flags.sum() > 1 else 'channel'} {', '.join(names[flags])}."
        for fault, flags in faults.items()
        if flags.any()
    ]
    if marked is not None:
        warnings.append(
            f"In all, {marked.sum() / rate:.1f} s of EEG are left out as marked bad or missing."
        )
    return eeg, [*recording.warnings, *warnings]


def require_fit(decoder: SavedDecoder, channels: int, rate: float) -> None:
    """Raise InputError unless the decoder can take this number of channels, at this rate in Hz."""
    if channels != decoder.model.channels:
        raise InputError(
            f"The EEG has {counted(channels, 'channel')}, but the decoder was trained on "
            f"{decoder.model.channels}. Choose the same ",
            Parameter("channels"),
            " as in training.",
        )
    decoder.model.check_rate(rate)
