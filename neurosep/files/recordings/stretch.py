"""Find and read the samples of a recording that make up one trial.

Positions are in true time, which counts the recording's gaps of known length (see `gaps`).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats, Ints, centred, runs
from neurosep.errors import InputError
from neurosep.files.arrays.clocks import MOST_TRIAL_TIME, true_places
from neurosep.files.arrays.stamps import Gap
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.gaps import blank_out, stored_sample, true_sample
from neurosep.files.recordings.opened import Selection
from neurosep.files.recordings.triggers import find_trigger
from neurosep.wording import counted

TOLERANCE_SECONDS = 0.5  # The durations of the EEG and of the sound may differ by this much.
_LEAST_SECONDS = 1  # A shorter stretch would hardly cover a decoder's lags.
_MOST_HOLES = 0.2  # A channel may lack this much more of its samples than the best channel does.
_SAMPLES_AT_ONCE = 2**15


def find_stretch(
    recording: Selection, rate: float, excerpt: Excerpt, sound_seconds: float | None
) -> tuple[range, list[str]]:
    """Return the range of true samples that the excerpt asks for, and any warnings.

    The stretch lasts for the excerpt's duration. Without a duration it lasts as long as the sound,
    and without a sound it runs to the end of the recording or of the epoch.
    """
    begins, warnings = _find_beginning(recording, rate, excerpt)
    anchor = begins - (excerpt.onset or 0)
    gaps = [gap for gap in recording.gaps if 0 < gap.sample < recording.samples]
    first, last = 0.0, true_sample(recording.samples, gaps) / rate
    if length := recording.epoch_samples:
        # An epoch may begin some time after its event.
        late = max(recording.first_time, 0) if excerpt.trigger else 0
        first = round((anchor + late) * rate) // length * length / rate
        last = first + length / rate
        if begins < first - 0.5 / rate and late:
            raise InputError(
                f"The epochs begin {late:g} s after their events. Add --onset {late:g}."
            )
    if not first - 0.5 / rate <= begins <= last - _LEAST_SECONDS:
        raise InputError(
            f"The stretch starts at {begins:.6g} s, but the {'epoch' if length else 'recording'} "
            f"runs from {first:g} to {last:.2f} s, and at least {_LEAST_SECONDS} s of EEG is "
            "needed. Check --onset and --trigger."
        )
    needed = excerpt.duration or sound_seconds or last - begins
    start = round(begins * rate)
    stop = min(start + round(min(needed, last) * rate), round(last * rate))
    # The onset counts from the trigger, so no gap of unknown length may lie between them either.
    trigger = start if excerpt.trigger is None else round(anchor * rate)
    _require_known_time(min(start, trigger), max(stop, trigger), gaps, rate)
    is_whole = excerpt.trigger is excerpt.onset is excerpt.duration is None and not begins
    what = "epoch" if length else f"EEG from {begins:.6g} s on" if begins else "EEG"
    _check_length(last - begins, needed, is_whole, rate, what)
    return range(start, stop), warnings


class Samples(NamedTuple):
    """Samples hold a stretch of EEG whose bad or missing values have been filled in."""

    data: Floats  # (channels, samples) in float32; marked samples are interpolated linearly
    marked: Flags | None  # (samples,), True where they are bad or missing; None if none are
    empty: Flags  # (channels,), True for those that lack too many samples and are set to 0
    warnings: list[str]


class AllMarked(InputError):
    """AllMarked says that a stretch has too few good samples, so a study can skip that trial."""


def is_all_marked(error: InputError) -> bool:
    """Say whether this error is an AllMarked that `about` has prefixed with a file's name."""
    return isinstance(error.__cause__, AllMarked)


def read_stretch(recording: Selection, channels: int, stretch: range, rate: float) -> Samples:
    """Read a range of true samples, and fill in those that are bad or missing.

    Raise InputError if more than half of the stretch falls into gaps of the recording.
    """
    data, lost = read_with_holes(recording, channels, stretch)
    warnings = []
    if spans := runs(lost):
        account = (
            f"{lost.sum() / rate:.2f} s of the stretch are missing, in {counted(len(spans), 'gap')}"
        )
        if lost.mean() > 0.5:
            raise InputError(f"{account}. That is more than half, so choose another stretch.")
        start = spans[0].start / rate
        warnings.append(
            f"{account} from {start:.2f} s on. The missing samples are interpolated, so that the "
            "EEG stays in step with the sound."
        )
    return mended(data, rate)._replace(warnings=warnings)


def mended(data: Floats, rate: float) -> Samples:
    """Fill in the NaN values, which mark bad samples, of (channels, samples) EEG in place.

    A channel that lacks many more samples than the others is set to 0 and reported as empty. If at
    least half of the remaining channels lack a sample, that sample is marked and is interpolated
    over time. If fewer channels lack it, it is estimated from the complete channels.
    """
    shares = np.array([1 - np.isfinite(channel).mean() for channel in data])
    empty = shares > shares.min() + _MOST_HOLES
    data[empty] = 0
    if not shares[~empty].any():
        return Samples(data, None, empty, [])
    marked = np.asarray(2 * np.sum(~np.isfinite(data), axis=0) >= np.sum(~empty))
    good = np.flatnonzero(~marked)
    if len(good) < _LEAST_SECONDS * rate:
        raise AllMarked(
            "All or nearly all of the stretch is marked bad or is NaN. Check the recording's "
            "annotations, or choose another stretch."
        )
    is_whole = np.array([np.isfinite(channel[good]).all() for channel in data])
    for channel in np.flatnonzero(~is_whole):
        data[channel, good] = _filled(data[channel, good], data[np.ix_(is_whole, good)])
    for channel in data:
        channel[marked] = np.interp(np.flatnonzero(marked), good, channel[good])
    return Samples(data, marked if marked.any() else None, empty, [])


def _filled(channel: Floats, others: Floats) -> Floats:
    """Fill a channel's missing samples by regression on the complete (channels, samples) EEG.

    Linear interpolation would not do, as the straight line would be the only signal that the
    average reference does not cancel.
    """
    known = np.flatnonzero(np.isfinite(channel))
    sampled = known[:: len(known) // _SAMPLES_AT_ONCE + 1]
    predictors, wanted = (centred(x[..., sampled].astype(float)) for x in (others, channel))
    expected = np.linalg.lstsq(predictors.T, wanted, rcond=1e-5)[0] @ others
    # The residual is interpolated too, so that the filled samples join the known ones smoothly.
    return expected + np.interp(np.arange(len(channel)), known, (channel - expected)[known])


def read_with_holes(recording: Selection, channels: int, stretch: range) -> tuple[Floats, Flags]:
    """Return a range of true samples with NaN where they are bad or lost, and flag the lost ones.

    The EEG is (channels, samples) in float32, and the flags are (samples,).
    """
    data, places = _read_stored(recording, channels, stretch)
    lost = np.isin(np.arange(stretch.start, stretch.stop), places, invert=True)
    if lost.any():
        stored = data[:, (places >= stretch.start) & (places < stretch.stop)]
        data = np.full((channels, len(stretch)), np.nan, np.float32)
        data[:, ~lost] = stored
    blank_out(data, stretch.start, recording.bad, recording.names)
    return data, lost


def _read_stored(recording: Selection, channels: int, stretch: range) -> tuple[Floats, Ints]:
    """Return the stored samples of a stretch, and the position of each in true time."""
    start = stored_sample(stretch[0], recording.gaps)
    stop = stored_sample(stretch[-1], recording.gaps) + 1
    data = np.empty((channels, stop - start), np.float32)
    for first in range(start, stop, _SAMPLES_AT_ONCE):
        last = min(first + _SAMPLES_AT_ONCE, stop)
        data[:, first - start : last - start] = recording.read(first, last)

    inside = [Gap(at - start, missing) for at, missing in recording.gaps if start < at < stop]
    places = round(true_sample(start, recording.gaps)) + true_places(stop - start, inside)
    for blank in recording.blanks:
        is_kept = (places < blank.start) | (places >= blank.stop)
        if not is_kept.all():
            data, places = data[:, is_kept], places[is_kept]
    return data, places


def _find_beginning(recording: Selection, rate: float, excerpt: Excerpt) -> tuple[float, list[str]]:
    """Return the trial's start, in seconds of true time from the first sample, and warnings."""
    onset = excerpt.onset or 0
    if excerpt.trigger is not None:
        time, warnings = find_trigger(
            list(recording.events(rate)), excerpt.trigger, excerpt.occurrence
        )
        return time + onset, warnings
    if excerpt.occurrence:
        raise InputError("The flag --occurrence needs --trigger. Name the trigger to count.")
    if recording.epoch_samples and recording.epoch_samples < recording.samples:
        names = dict.fromkeys(event.name for event in recording.events(rate))
        raise InputError(
            f"The file holds {recording.samples // recording.epoch_samples} epochs. Choose one "
            "with --trigger and --occurrence. The file's triggers are "
            f"{', '.join(list(names)[:20])}."
        )
    warnings = [
        f"{gap.missing / rate:.2f} s were cut from the start of the recording, so times count "
        "from the first sample that is left."
        for gap in recording.gaps
        if gap.sample <= 0 and gap.missing
    ]
    if any(0 < gap.sample <= onset * rate for gap in recording.gaps):
        warnings.append(
            "The recording pauses before --onset. A pause of known length counts towards the onset."
        )
    lead = -recording.first_time  # The sound is taken to start at time 0.
    if lead > 0.5 / rate:
        if excerpt.onset is None:
            return lead, warnings
        warnings.append(
            f"The value of --onset counts from the first sample, which is {lead:g} s before time 0."
        )
    elif 2 / rate < -lead < MOST_TRIAL_TIME and excerpt.onset is None:
        warnings.append(
            f"The file's times begin at {-lead:g} s, which is taken as the start of the sound. If "
            "the sound starts later, give --onset."
        )
    return onset, warnings


def _require_known_time(start: int, stop: int, gaps: Sequence[Gap], rate: float) -> None:
    """Raise InputError if a gap of unknown length lies between two true samples.

    A gap is marked between two samples, so a gap at either end of the range does not count.
    """
    for gap in gaps:
        if gap.missing is None and start + 1 < (at := true_sample(gap.sample, gaps)) < stop - 1:
            raise InputError(
                f"The recording has a gap of unknown length at {at / rate:.3f} s, so the EEG "
                "after the gap would be out of step with the sound. End before the gap with "
                "--duration, or start after it with --trigger or --onset."
            )


def _check_length(left: float, needed: float, is_whole: bool, rate: float, what: str) -> None:
    if needed < _LEAST_SECONDS:
        raise InputError(
            f"A stretch of {needed:g} s is too short to decode. Use at least {_LEAST_SECONDS} s."
        )
    lasts = f"The {what} lasts {left:.1f} s at {rate:g} Hz"
    if left < needed - TOLERANCE_SECONDS:
        raise InputError(
            f"{lasts}, which is less than the {needed:.1f} s that the trial needs. Check the "
            "sampling rate and the onset."
        )
    if is_whole and left > needed + TOLERANCE_SECONDS:
        raise InputError(
            f"{lasts}, but the sound lasts only {needed:.1f} s, so it is unclear where the sound "
            "starts. Say where with --onset or --trigger, or give --onset 0 if both start "
            "together. If they should be equally long, check the sampling rate."
        )
