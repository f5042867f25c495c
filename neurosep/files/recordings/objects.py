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


def split_trials(eeg: Any) -> list[Any]:
    """Return each of the epochs alone, or else just this array or Raw."""
    if not is_epochs(eeg):
        return [eeg]
    loaded = eeg if eeg.preload else eeg.copy().load_data()  # which drops the bad ones
    return [loaded[number] for number in range(len(loaded))]


def rate_of(eeg: Any, rate: float | None) -> float:
    """Return the sampling rate in Hz. An array needs `rate`, and MNE's objects have their own."""
    if not is_mne(eeg):
        if rate is None or not 0 < rate < np.inf:
            raise InputError("give one Raw, Epochs, or an array of EEG with its rate, above 0")
        return rate
    own = float(eeg.info["sfreq"])
    if rate is not None and not np.isclose(rate, own, rtol=1e-4):
        raise InputError(f"the EEG is at {own:g} Hz, not {rate:g}; leave out the rate")
    return own


def as_recording(eeg: Any, rate: float | None, wanted: Sequence[str] | None) -> Recording:
    """Read an array, a Raw, or one epoch from its time 0 on. `wanted` names the channels."""
    rate = rate_of(eeg, rate)
    if not is_mne(eeg):
        data = np.array(as_rows(np.asarray(eeg), "the EEG"))
        return _recording(data, rate, None, np.zeros(len(data), bool))

    if hasattr(eeg, "nave"):
        raise InputError("an Evoked is an average; give Raw or Epochs")
    every = list(eeg.ch_names)
    electrodes = [n for n, kind in enumerate(eeg.get_channel_types()) if kind == "eeg"]
    picks, _ = pick_channels(Channels(every, len(every), electrodes), None, wanted)
    names = [every[pick] for pick in picks]
    data, first = np.array(eeg.get_data(picks, verbose="error"), np.float32), 0
    if is_epochs(eeg):
        if eeg.tmin > 0.5 / rate:
            raise InputError("the epochs begin after time 0; shift_time them to the sound's start")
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
        raise InputError("the EEG must be at least 1 s long")
    samples = mended(data, rate)
    return Recording(samples.data, rate, names, bad | samples.empty, marked=samples.marked)
