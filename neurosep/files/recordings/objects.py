"""EEG that is already in memory: an array, or MNE's Raw or Epochs."""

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
    return hasattr(eeg, "info") and hasattr(eeg, "get_data")


def is_epochs(eeg: object) -> bool:
    return is_mne(eeg) and hasattr(eeg, "events")


def as_recordings(eeg: Any, rate: float | None, wanted: Sequence[str] | None) -> list[Recording]:
    """One, or one for each epoch from its time 0 on. `wanted` names the channels to take."""
    if not is_mne(eeg):
        if rate is None:
            raise InputError("give one Raw, Epochs, or an array of EEG with its rate")
        data = np.array(as_rows(np.asarray(eeg), "the EEG"))
        return [_recording(data, rate, None, np.zeros(len(data), bool))]

    if hasattr(eeg, "nave"):
        raise InputError("an Evoked is an average; give Raw or Epochs")
    own_rate, every = float(eeg.info["sfreq"]), list(eeg.ch_names)
    if rate is not None and not np.isclose(rate, own_rate, rtol=1e-4):
        raise InputError(f"the EEG is at {own_rate:g} Hz, not {rate:g}; leave out the rate")
    electrodes = [n for n, kind in enumerate(eeg.get_channel_types()) if kind == "eeg"]
    picks, _ = pick_channels(Channels(every, len(every), electrodes), None, wanted)
    names = [every[pick] for pick in picks]
    bad = np.isin(names, eeg.info["bads"])
    data = np.array(eeg.get_data(picks, verbose="error"), np.float32)
    if is_epochs(eeg):
        if eeg.tmin > 0.5 / own_rate:
            raise InputError("the epochs begin after time 0; shift_time them to the sound's start")
        for epoch, spans in zip(data, marked_in_epochs(eeg), strict=True):
            blank_out(epoch, 0, spans, names)
        first = round(-eeg.tmin * own_rate)
        return [_recording(epoch[:, first:], own_rate, names, bad) for epoch in data]
    blank_out(data, 0, marked_bad(read_raw_notes(eeg), own_rate), names)
    return [_recording(data, own_rate, names, bad)]


def _recording(
    data: np.ndarray, rate: float, names: list[str] | None, bad: np.ndarray
) -> Recording:
    if not (0 < rate < np.inf and data.shape[1] >= rate):
        raise InputError("the rate must be above 0, and the EEG at least 1 s long")
    samples = mended(data, rate)
    return Recording(samples.data, rate, names, bad | samples.empty, marked=samples.marked)
