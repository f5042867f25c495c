"""Read EEG that is already in memory, as an array or as MNE's Raw or Epochs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosep.arrays import as_rows
from neurosep.errors import InputError
from neurosep.files.recordings.channels import Channels, pick_channels
from neurosep.files.recordings.gaps import blank_out, marked_bad
from neurosep.files.recordings.lab_formats import marked_in_epochs, read_raw_notes
from neurosep.files.recordings.reading import Recording
from neurosep.files.recordings.stretch import mended


def is_mne(eeg: object) -> bool:
    """Say whether this is one of MNE's objects, without importing MNE."""
    return hasattr(eeg, "info") and hasattr(eeg, "get_data")


def is_epochs(eeg: object) -> bool:
    """Say whether this is MNE's Epochs, without importing MNE."""
    return is_mne(eeg) and hasattr(eeg, "events")


def split_trials(eeg: Any) -> list[Any]:
    """Return a list with one item for each epoch, or with only the given array or Raw."""
    if not is_epochs(eeg):
        return [eeg]
    loaded = eeg if eeg.preload else eeg.copy().load_data()  # Loading drops the bad epochs.
    return [loaded[number] for number in range(len(loaded))]


def rate_of(eeg: Any, rate: float | None) -> float:
    """Return the sampling rate in Hz. An array needs `rate`, and MNE's objects have their own."""
    if not is_mne(eeg):
        if rate is None or not 0 < rate < np.inf:
            raise InputError(
                "The EEG has no valid sampling rate. Give one Raw or Epochs object, or an array "
                "together with a rate above 0."
            )
        return rate
    own = float(eeg.info["sfreq"])
    if rate is not None and not np.isclose(rate, own, rtol=1e-4):
        raise InputError(f"The EEG is sampled at {own:g} Hz, not {rate:g} Hz. Leave out the rate.")
    return own


def as_recording(eeg: Any, rate: float | None, wanted: Sequence[str] | None) -> Recording:
    """Return a Recording of an array, of a Raw, or of a single epoch from its time 0 on.

    `wanted` names the channels to take from MNE's objects, in that order.
    """
    rate = rate_of(eeg, rate)
    if not is_mne(eeg):
        data = np.array(as_rows(np.asarray(eeg), "the EEG"))
        return _recording(data, rate, None, np.zeros(len(data), bool))

    if hasattr(eeg, "nave"):
        raise InputError("An Evoked is an average of trials. Give Raw or Epochs instead.")
    every = list(eeg.ch_names)
    electrodes = [n for n, kind in enumerate(eeg.get_channel_types()) if kind == "eeg"]
    picks, _ = pick_channels(Channels(every, len(every), electrodes), None, wanted)
    names = [every[pick] for pick in picks]
    data, first = np.array(eeg.get_data(picks, verbose="error"), np.float32), 0
    if is_epochs(eeg):
        if eeg.tmin > 0.5 / rate:
            raise InputError(
                "The epochs begin after time 0, which is taken as the start of the sound. Use "
                "their method shift_time to put time 0 where the sound starts."
            )
        (data,), (spans,), first = data, marked_in_epochs(eeg), round(-eeg.tmin * rate)
    else:
        spans = marked_bad(read_raw_notes(eeg), rate)
    blank_out(data, 0, spans, names)
    recording = _recording(data[:, first:], rate, names, np.isin(names, eeg.info["bads"]))
    return recording._replace(is_in_volts=True)


def _recording(
    data: np.ndarray, rate: float, names: list[str] | None, bad: np.ndarray
) -> Recording:
    if data.shape[1] < rate:
        raise InputError("The EEG is too short. It must be at least 1 s long.")
    samples = mended(data, rate)
    return Recording(samples.data, rate, names, bad | samples.empty, marked=samples.marked)
