"""Which samples of a recording make up a trial, in true time."""

from typing import NamedTuple

from neurosep.errors import InputError
from neurosep.files.arrays.clocks import MOST_TRIAL_TIME, Gap
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.opened import Selection, true_sample
from neurosep.files.recordings.triggers import find_trigger

TOLERANCE_SECONDS = 0.5  # between the durations of EEG and sound
_LEAST_SECONDS = 1


class Stretch(NamedTuple):
    start: int  # in stored samples
    stop: int
    gaps: list[Gap]  # to be bridged, counted from `start`
    keep: slice  # of the samples that there are then
    warnings: list[str]


def find_stretch(
    recording: Selection, rate: float, excerpt: Excerpt, sound_seconds: float | None
) -> Stretch:
    begins, warnings = _beginning(recording, rate, excerpt)
    gaps = [gap for gap in recording.gaps if 0 < gap.sample < recording.samples]
    first, last = 0.0, true_sample(recording.samples, gaps) / rate
    if length := recording.epoch_samples:
        anchor = begins - (excerpt.onset or 0)
        first = round(anchor * rate) // length * length / rate
        last = first + length / rate
    if not first - 0.5 / rate <= begins <= last - _LEAST_SECONDS:
        raise InputError(
            f"the stretch starts at {begins:.6g} s, but the {'epoch' if length else 'recording'} "
            f"runs from {first:g} to {last:.2f} s, and {_LEAST_SECONDS} s of it is needed"
        )
    needed = excerpt.duration or sound_seconds
    is_whole = excerpt.trigger is excerpt.onset is excerpt.duration is None and not begins
    _check_length(last - begins, needed, is_whole, rate, recording, gaps)
    start = round(begins * rate)
    stop = min(start + round((needed or last - begins) * rate), round(last * rate))
    return _stored(start, stop, gaps, rate, warnings)


def _beginning(recording: Selection, rate: float, excerpt: Excerpt) -> tuple[float, list[str]]:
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
    if onset and any(0 < gap.sample <= onset * rate for gap in recording.gaps):
        warnings.append("there is a gap before --onset, which counts it if its length is known")
    lead = -recording.first_time  # the sound starts at time 0
    if lead > 0.5 / rate:
        if excerpt.onset is None:
            return lead, warnings
        warnings.append(f"--onset counts from the first sample, which is {lead:g} s before time 0")
    elif 2 / rate < -lead < MOST_TRIAL_TIME and excerpt.onset is None:
        warnings.append(f"its times begin at {-lead:g} s, which is taken as the start of the sound")
    return onset, warnings


def _check_length(
    left: float,
    needed: float | None,
    is_whole: bool,
    rate: float,
    recording: Selection,
    gaps: list[Gap],
) -> None:
    if needed and needed < _LEAST_SECONDS:
        raise InputError(f"{needed:g} s is too short to decode; {_LEAST_SECONDS} s is needed")
    spare = left - (needed or left)
    if spare < -TOLERANCE_SECONDS or (is_whole and spare > TOLERANCE_SECONDS):
        remedy = (
            "say where the sound starts with --onset or --trigger" if spare > 0 else "the onset"
        )
        with_gaps = f", with its {len(gaps)} gap(s)," * bool(gaps)
        raise InputError(
            f"the {'epoch' if recording.epoch_samples else 'EEG'}{with_gaps} lasts {left:.2f} s at "
            f"{rate:g} Hz, but {needed:.2f} s is needed to within {TOLERANCE_SECONDS} s; check "
            f"the rate, or {remedy}"
        )


def _stored(start: int, stop: int, gaps: list[Gap], rate: float, warnings: list[str]) -> Stretch:
    """From true samples. An end that falls in a gap moves out to the sample beyond it."""
    first, last = start, stop - 1
    inside = []
    missing = passed = 0
    for gap in gaps:
        opens = gap.sample + passed  # in true samples
        closes = opens + (gap.missing or 0)
        passed += gap.missing or 0
        if closes <= start:
            first -= gap.missing or 0
            last -= gap.missing or 0
        elif opens < stop:
            inside.append((gap, max(0, opens - start) / rate))
            missing += min(closes, stop) - max(opens, start)
            first = min(first, gap.sample - 1)
            last = max(last - (gap.missing or 0), gap.sample)
    known = [time for gap, time in inside if gap.missing]
    account = f"{missing / rate:.2f} s of the stretch are missing, in {len(known)} gap(s)"
    if 2 * missing > stop - start:
        raise InputError(f"{account}; choose another")
    if known:
        warnings.append(f"{account} from {known[0]:.2f} s on; they are bridged, so time stays true")
    if unknown := [time for gap, time in inside if not gap.missing]:
        warnings.append(
            f"the recording is discontinuous, {unknown[0]:.2f} s into the stretch, and does not "
            "say how much is missing; the EEG after that gap may be out of step with the sound"
        )
    skip = start - round(true_sample(first, gaps))
    own = [Gap(gap.sample - first, gap.missing) for gap, _ in inside if gap.missing]
    return Stretch(first, last + 1, own, slice(skip, skip + stop - start), warnings)
