"""A stretch of an EEG recording, from an array or, through MNE, from a lab's own format."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import Flags, Floats, require_finite
from neurosep.errors import InputError
from neurosep.files.arrays.signals import read_signal
from neurosep.files.inputs import InputFile, about, require_file
from neurosep.files.recordings import lab_formats
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.lab_formats import Opened

TOLERANCE_SECONDS = 0.5  # between the durations of EEG and sound
_LEAST_SECONDS, _LEAST_RATE = 1, 16
_SAMPLES_AT_ONCE = 2**15

# MNE types these as EEG in EDF and BDF files. BioSemi's Erg inputs often carry the stimulus.
_AUXILIARY = re.compile(
    r"(ex|ana|bip)\s*\d+$|.*(e[cokmx]g|audio|stim|sound|trig)"
    r"|erg|gsr|resp|plet|temp|status|mic|photo|acc|aux|marker|event|[hv]eo",
    re.IGNORECASE,
)


class Recording(NamedTuple):
    data: Floats  # (channels, samples), float32
    rate: float
    names: list[str] | None
    marked_bad: Flags


def read_recording(
    source: InputFile,
    excerpt: Excerpt,
    sound_seconds: float | None = None,
    wanted: Sequence[str] | None = None,
) -> Recording:
    """`wanted` names the channels to take, in that order, if the file has names."""
    with about(source):
        opened = _open(source)
        rate, picks = _rate(opened.rate, excerpt.eeg_rate), _picks(opened, excerpt.channels, wanted)
        limits.check("EEG channels", len(picks))
        start, stop = _stretch(opened, rate, excerpt, sound_seconds)
        limits.check("numbers in an array", len(picks) * (stop - start))
        data = np.empty((len(picks), stop - start), np.float32)
        for first in range(start, stop, _SAMPLES_AT_ONCE):
            last = min(first + _SAMPLES_AT_ONCE, stop)
            data[:, first - start : last - start] = opened.read(picks, first, last)
        require_finite(data, "the EEG")
        names = opened.names and [opened.names[pick] for pick in picks]
        return Recording(data, rate, names, np.isin(picks, opened.bad))


def recording_rate(source: InputFile, excerpt: Excerpt) -> float:
    with about(source):
        return excerpt.eeg_rate or _rate(_open(source).rate, None)


def _open(source: InputFile) -> Opened:
    require_file(source.path)
    if lab_formats.reads(source):
        return lab_formats.open_raw(source)
    rows, rate, names, _ = read_signal(source, "the EEG")
    return Opened(
        rate,
        names,
        eeg=list(range(len(rows))),
        bad=[],
        shape=rows.shape,
        read=lambda picks, start, stop: rows[picks, start:stop],
        triggers=list,
    )


def _rate(own: float | None, given: float | None) -> float:
    rate = own or given
    if rate is None:
        raise InputError("the file does not give its sample rate; add --eeg-rate")
    if given and abs(given - rate) > 1e-3 * rate:
        raise InputError(f"the file is at {rate:g} Hz, not {given:g}; leave out --eeg-rate")
    if not _LEAST_RATE <= rate <= 100_000:
        raise InputError(f"{rate:g} Hz is no rate for EEG; give --eeg-rate in samples a second")
    return rate


def _picks(opened: Opened, chosen: str | None, wanted: Sequence[str] | None) -> list[int]:
    names = opened.names or []
    if chosen:
        picks = [
            pick for item in re.split("[,;]", chosen) for pick in _chosen(item.strip(), opened)
        ]
    else:
        picks = [pick for pick in opened.eeg if not (names and _is_auxiliary(names[pick], names))]
    if wanted and names:
        allowed = picks if chosen else range(len(names))
        by_name = {_channel_key(names[pick]): pick for pick in allowed}
        if missing := [name for name in wanted if _channel_key(name) not in by_name]:
            raise InputError(f"lacks channels that the decoder needs: {_listed(missing)}")
        return [by_name[_channel_key(name)] for name in wanted]
    if not picks:
        raise InputError("has no scalp channels; name those to use with --channels")
    return list(dict.fromkeys(picks))


def _is_auxiliary(name: str, names: list[str]) -> bool:
    """I1 and I2 are scalp sites, unless they begin BioSemi's bank of external inputs, I1 to I8."""
    return bool(_AUXILIARY.match(name) or (re.fullmatch("I[1-8]", name) and "I8" in names))


def _chosen(item: str, opened: Opened) -> Sequence[int]:
    """A name, a number from 1, or a range of numbers."""
    keys = [_channel_key(name) for name in opened.names or []]
    if _channel_key(item) in keys:
        return [keys.index(_channel_key(item))]
    if numbers := re.fullmatch(r"(\d+)(?:\s*[-:]\s*(\d+))?", item):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        if 1 <= first <= last <= opened.shape[0]:
            return range(first - 1, last)
    there = _listed(opened.names) if opened.names else f"1-{opened.shape[0]}"
    raise InputError(f"has no channel {item!r}; its channels are {there}")


def _channel_key(name: str) -> str:
    return re.sub(r"^eeg\s+(?=\D)|[\s.]+", "", name.casefold())


def _stretch(opened: Opened, rate: float, excerpt: Excerpt, sound: float | None) -> tuple[int, int]:
    begins = _trigger_time(opened, excerpt) + (excerpt.onset or 0)
    left, needed = opened.shape[1] / rate - begins, excerpt.duration or sound
    if begins < 0 or left < _LEAST_SECONDS:
        raise InputError(
            f"the stretch starts at {begins:.2f} s, but the recording runs from 0 to "
            f"{opened.shape[1] / rate:.2f} s, and {_LEAST_SECONDS} s of it is needed"
        )
    whole = excerpt.trigger is excerpt.onset is excerpt.duration is None
    spare = left - (needed or left)
    if spare < -TOLERANCE_SECONDS or (whole and spare > TOLERANCE_SECONDS):
        remedy = (
            "say where the sound starts with --onset or --trigger" if spare > 0 else "the onset"
        )
        raise InputError(
            f"the EEG lasts {left:.2f} s at {rate:g} Hz, but {needed:.2f} s is needed to within "
            f"{TOLERANCE_SECONDS} s; check the rate, or {remedy}"
        )
    if needed and needed < _LEAST_SECONDS:
        raise InputError(f"{needed:g} s is too short to decode; {_LEAST_SECONDS} s is needed")
    start = round(begins * rate)
    return start, min(start + round((needed or left) * rate), opened.shape[1])


def _trigger_time(opened: Opened, excerpt: Excerpt) -> float:
    if excerpt.trigger is None:
        if excerpt.occurrence:
            raise InputError("--occurrence needs --trigger")
        return 0.0
    events = opened.triggers()
    counts = Counter(name for name, _ in events)
    known = _listed([f"{name!r} ({count}×)" for name, count in counts.items()]) or "none"
    typed = _spellings(excerpt.trigger)[0]
    close = [name for name in counts if typed in _spellings(name)]
    matches = [excerpt.trigger] if excerpt.trigger in counts else close
    if len(matches) != 1:
        fault = "is ambiguous" if matches else "does not occur"
        raise InputError(f"the trigger {excerpt.trigger!r} {fault}; the file's triggers: {known}")
    times = sorted(time for name, time in events if name == matches[0])
    if (excerpt.occurrence or 1) > len(times) or (excerpt.occurrence is None and len(times) > 1):
        raise InputError(
            f"the trigger {matches[0]!r} occurs {len(times)}×; give --occurrence, from 1 to "
            f"{len(times)}; the file's triggers: {known}"
        )
    return times[(excerpt.occurrence or 1) - 1]


def _spellings(name: str) -> list[str]:
    """BrainVision's `Stimulus/S  1` may also be typed as `S1` or `1`."""
    squeezed = "".join(name.casefold().split())
    short = squeezed.rpartition("/")[2]
    return [squeezed, short, re.sub(r"^[a-z](?=\d+$)", "", short)]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:40]) + ", …" * (len(names) > 40)
