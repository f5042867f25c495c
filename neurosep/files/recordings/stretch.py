"""Which samples of a recording make up a trial, in true time."""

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

TOLERANCE_SECONDS = 0.5  # between the durations of EEG and sound
_LEAST_SECONDS = 1  # less would hardly cover a decoder's lags
_MOST_HOLES = 0.2  # of a channel, beyond those of the best one
_SAMPLES_AT_ONCE = 2**15


def find_stretch(
    recording: Selection, rate: float, excerpt: Excerpt, sound_seconds: float | None
) -> tuple[range, list[str]]:
    """Its true samples, and warnings."""
    begins, warnings = _find_beginning(recording, rate, excerpt)
    anchor = begins - (excerpt.onset or 0)
    gaps = [gap for gap in recording.gaps if 0 < gap.sample < recording.samples]
    first, last = 0.0, true_sample(recording.samples, gaps) / rate
    if length := recording.epoch_samples:
        late = max(recording.first_time, 0) if excerpt.trigger else 0  # an epoch after its event
        first = round((anchor + late) * rate) // length * length / rate
        last = first + length / rate
        if begins < first - 0.5 / rate and late:
            raise InputError(
                f"its epochs begin {late:g} s after their events; add --onset {late:g}"
            )
    if not first - 0.5 / rate <= begins <= last - _LEAST_SECONDS:
        raise InputError(
            f"the stretch starts at {begins:.6g} s, but the {'epoch' if length else 'recording'} "
            f"runs from {first:g} to {last:.2f} s, and {_LEAST_SECONDS} s of it is needed"
        )
    needed = excerpt.duration or sound_seconds or last - begins
    start = round(begins * rate)
    stop = min(start + round(min(needed, last) * rate), round(last * rate))
    # An onset counts true time from its trigger, so the way there must be known too.
    trigger = start if excerpt.trigger is None else round(anchor * rate)
    _require_known_time(min(start, trigger), max(stop, trigger), gaps, rate)
    is_whole = excerpt.trigger is excerpt.onset is excerpt.duration is None and not begins
    what = "epoch" if length else f"EEG from {begins:.6g} s on" if begins else "EEG"
    _check_length(last - begins, needed, is_whole, rate, what)
    return range(start, stop), warnings


class Samples(NamedTuple):
    data: Floats  # (channels, samples) in float32, with a straight line across whatever is marked
    marked: Flags | None  # (samples,) that are bad or missing, if any are
    empty: Flags  # (channels,) that are mostly NaN
    warnings: list[str]


class AllMarked(InputError):
    """Nothing is left of a stretch. A study can do without that trial."""


def is_all_marked(error: InputError) -> bool:
    """Also once a file's name has been put in front of it."""
    return isinstance(error.__cause__, AllMarked)


def read_stretch(recording: Selection, channels: int, stretch: range, rate: float) -> Samples:
    data, lost = read_with_holes(recording, channels, stretch)
    warnings = []
    if spans := runs(lost):
        account = f"{lost.sum() / rate:.2f} s of the stretch are missing, in {len(spans)} gap(s)"
        if lost.mean() > 0.5:
            raise InputError(f"{account}; choose another")
        start = spans[0].start / rate
        warnings.append(f"{account} from {start:.2f} s on; they are bridged, so time stays true")
    return mended(data, rate)._replace(warnings=warnings)


def mended(data: Floats, rate: float) -> Samples:
    """From (channels, samples), in which NaN marks what is bad. They are changed in place.

    A channel that lacks much more than the others is set aside. A moment is marked if half of the
    others lack it. A hole in fewer channels is filled from the rest.
    """
    shares = np.array([1 - np.isfinite(channel).mean() for channel in data])
    empty = shares > shares.min() + _MOST_HOLES
    data[empty] = 0
    if not shares[~empty].any():
        return Samples(data, None, empty, [])
    marked = np.asarray(2 * np.sum(~np.isfinite(data), axis=0) >= np.sum(~empty))
    good = np.flatnonzero(~marked)
    if len(good) < _LEAST_SECONDS * rate:
        raise AllMarked("all of the stretch is marked bad, or NaN")
    is_whole = np.array([np.isfinite(channel[good]).all() for channel in data])
    for channel in np.flatnonzero(~is_whole):
        data[channel, good] = _filled(data[channel, good], data[np.ix_(is_whole, good)])
    for channel in data:
        channel[marked] = np.interp(np.flatnonzero(marked), good, channel[good])
    return Samples(data, marked if marked.any() else None, empty, [])


def _filled(channel: Floats, others: Floats) -> Floats:
    """Fill a channel's holes by its regression on the (channels, samples) that have none.

    A straight line would be the only signal that the average reference does not cancel.
    """
    known = np.flatnonzero(np.isfinite(channel))
    sampled = known[:: len(known) // _SAMPLES_AT_ONCE + 1]
    predictors, wanted = (centred(x[..., sampled].astype(float)) for x in (others, channel))
    expected = np.linalg.lstsq(predictors.T, wanted, rcond=1e-5)[0] @ others
    # What the others do not explain is bridged, so that no step is left at a hole's ends.
    return expected + np.interp(np.arange(len(channel)), known, (channel - expected)[known])


def read_with_holes(recording: Selection, channels: int, stretch: range) -> tuple[Floats, Flags]:
    """(channels, samples) in float32, with NaN where they are bad or lost; and which were lost."""
    data, places = _read_stored(recording, channels, stretch)
    lost = np.isin(np.arange(stretch.start, stretch.stop), places, invert=True)
    if lost.any():
        stored = data[:, (places >= stretch.start) & (places < stretch.stop)]
        data = np.full((channels, len(stretch)), np.nan, np.float32)
        data[:, ~lost] = stored
    blank_out(data, stretch.start, recording.bad, recording.names)
    return data, lost


def _read_stored(recording: Selection, channels: int, stretch: range) -> tuple[Floats, Ints]:
    """The samples that there are, and their true places."""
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
    """In true seconds from the first sample."""
    onset = excerpt.onset or 0
    if excerpt.trigger is not None:
        time, warnings = find_trigger(
            list(recording.events(rate)), excerpt.trigger, excerpt.occurrence
        )
        return time + onset, warnings
    if excerpt.occurrence:
        raise InputError("--occurrence needs --trigger")
    if recording.epoch_samples and recording.epoch_samples < recording.samples:
        names = dict.fromkeys(event.name for event in recording.events(rate))
        raise InputError(
            f"holds {recording.samples // recording.epoch_samples} epochs; choose one with "
            f"--trigger and --occurrence (the file's triggers: {', '.join(list(names)[:20])})"
        )
    warnings = [
        f"{gap.missing / rate:.2f} s were cut from its start, so times count from what is left"
        for gap in recording.gaps
        if gap.sample <= 0 and gap.missing
    ]
    if any(0 < gap.sample <= onset * rate for gap in recording.gaps):
        warnings.append("there is a gap before --onset, which counts it if its length is known")
    lead = -recording.first_time  # the sound starts at time 0
    if lead > 0.5 / rate:
        if excerpt.onset is None:
            return lead, warnings
        warnings.append(f"--onset counts from the first sample, which is {lead:g} s before time 0")
    elif 2 / rate < -lead < MOST_TRIAL_TIME and excerpt.onset is None:
        warnings.append(f"its times begin at {-lead:g} s, which is taken as the start of the sound")
    return onset, warnings


def _require_known_time(start: int, stop: int, gaps: Sequence[Gap], rate: float) -> None:
    """Between two true samples. A mark falls between samples, so one at an end does not count."""
    for gap in gaps:
        if gap.missing is None and start + 1 < (at := true_sample(gap.sample, gaps)) < stop - 1:
            raise InputError(
                f"has a gap of unknown length at {at / rate:.3f} s, so what follows would be out "
                "of step; end before it with --duration, or start after it with --trigger or "
                "--onset"
            )


def _check_length(left: float, needed: float, is_whole: bool, rate: float, what: str) -> None:
    if needed < _LEAST_SECONDS:
        raise InputError(f"{needed:g} s is too short to decode; {_LEAST_SECONDS} s is needed")
    spare = left - needed
    if spare < -TOLERANCE_SECONDS or (is_whole and spare > TOLERANCE_SECONDS):
        remedy = "the onset"
        if spare > 0:
            remedy = "say where the sound starts with --onset or --trigger"
        raise InputError(
            f"the {what} lasts {left:.2f} s at {rate:g} Hz, but {needed:.2f} s is needed to within "
            f"{TOLERANCE_SECONDS} s; check the rate, or {remedy}"
        )
