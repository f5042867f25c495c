"""Decide which of a BIDS recording's events are trials.

A trial is an event that starts a sound, and a listener attends to one sound at a time. An event's
type may say that the event is a response, a sound's end or an ignored sound. If the remaining
events still overlap, neurosep does not guess, and asks the user to choose among them.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from pathlib import Path

from neurosep.errors import InputError
from neurosep.files.audio.sounds import open_sound
from neurosep.files.datasets.choices import (
    Choices,
    NoSuchStimulus,
    Row,
    fill,
    find_files,
    values_of,
)
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.bids import FOREVER, seconds_in
from neurosep.files.recordings.gaps import is_bad
from neurosep.files.recordings.stretch import TOLERANCE_SECONDS

TRIAL, NO_SOUND, NOT_CHOSEN = "are taken as trials", "name no sound", "are not chosen by --where"
_RIVAL = "are taken as ignored sounds"
_NOT_SOUNDS = re.compile(r".*\.(png|jpe?g|bmp|gif|tiff?|svg|pdf|html?|json|txt|textgrid)", re.I)
_TYPE_COLUMN = re.compile(r"((trial|event|trigger|stim|stimulus)_?)?type|value|role")
_IGNORED = re.compile(r"ignored|unattended|distract(or|er)|masker|competing|competitor", re.I)
_ATTENDED = re.compile(r"(?<![a-z])(attend|target)", re.I)
_ENDS = re.compile(r"(?<![a-z])(?i:offset|off|end|stop)(?![a-z])|[a-z](Offset|Off|End|Stop)$")
_RESPONSE = re.compile(r"((left|right|participant)[\W_]?)?(resp|button|key[\W_]?press|press)", re.I)
_MIXTURE = re.compile(r"(stim_)?(file_)?mix(ture)?(_stim)?(_file)?")
_AUDIO_ONSET = ("audio_onset", "stim_onset")
_TIMING = ("onset", "duration", "sample", *_AUDIO_ONSET)
_LEAST_SECONDS = 1  # A shorter sound is a cue.
_TOGETHER = 0.01  # Sounds start together if their onsets are within this many seconds.


@dataclass
class TableEvent:
    """A TableEvent holds one row of events.tsv, with its sounds and its outcome.

    Times are in seconds and count only the stored samples, as in events.tsv.
    """

    cells: Row  # the cells that only describe the event, and are copied to the table of trials
    known: Row  # its whole row, with the recording's entities and the participant's columns
    outcome: str = TRIAL
    sounds: dict[str, list[InputFile]] = field(default_factory=dict)
    duration: float | None = None  # in seconds, if the event ends before its sound does

    @property
    def onset(self) -> float:
        """Return the event's onset in seconds, or NaN if its cell has no number."""
        return seconds_in(self.known["onset"])

    @property
    def audio_onset(self) -> float | None:
        """Return how many seconds into its sound the event starts, if the table says so."""
        starts = (seconds_in(self.known.get(key, "")) for key in _AUDIO_ONSET)
        return next((start for start in starts if start >= 0), None)

    @property
    def types(self) -> Row:
        """Return the non-empty cells of the columns that say what kind of event this is."""
        return {
            key: cell for key, cell in self.known.items() if cell and _TYPE_COLUMN.fullmatch(key)
        }


class EventSorter:
    """An EventSorter decides the outcome of each event in a data set, and opens each sound once."""

    def __init__(self, root: Path, choices: Choices) -> None:
        self._root, self._choices = root, choices
        self._length = cache(_length)

    def sort(self, rows: list[Row], context: Row) -> list[TableEvent]:
        """Return one recording's events, each with its outcome and its sounds.

        `context` holds the cells that all of them share. Raise InputError if two trials overlap.
        """
        events = [
            TableEvent(
                {key: row[key] for key in row if key not in (*_TIMING[:2], *_AUDIO_ONSET)},
                context | row,
            )
            for row in rows
        ]
        for event in events:
            event.outcome = self._find_sound(event)
        playing = sorted((event for event in events if event.sounds), key=lambda event: event.onset)
        # If all events have one duration, even those without a sound, it is the trigger's length.
        is_marker_length = (
            len(playing) < len(rows) and len({row.get("duration") for row in rows}) == 1
        )
        ends: dict[InputFile, float] = {}  # when each sound's latest trial ends, in seconds
        for event in playing:
            sound = event.sounds["stimulus"][0]
            stated = seconds_in(event.known.get("duration", ""))
            # For an event without a length, EEGLAB writes 1 (one sample) and many others write 0.
            if stated > 1 and not (
                is_marker_length or stated > self._lasts(event) - TOLERANCE_SECONDS
            ):
                event.duration = stated
            is_playing = event.onset < ends.get(sound, -math.inf)
            event.outcome = self._by_type(event, is_playing)
            if event.outcome == TRIAL:
                ends[sound] = event.onset + self._lasts(event) + TOLERANCE_SECONDS

        for together in _starting_together(playing):
            _pair_with_rivals(together)
        trials = [event for event in playing if event.outcome == TRIAL]
        for first, second in pairwise(trials):
            if second.onset < first.onset + max(_TOGETHER, self._lasts(first) - TOLERANCE_SECONDS):
                raise InputError(_overlap_message(first, second, trials))
        for trial in trials:
            self._add_named_sounds(trial)
        return events

    def _find_sound(self, event: TableEvent) -> str:
        """Give the event its sound, if it names one, and return its outcome so far."""
        pattern, is_chosen = self._choices.stimulus, self._choices.select(event.known)
        name = fill(pattern, event.known) if pattern else event.cells.pop("stim_file", "")
        if not name or _NOT_SOUNDS.fullmatch(name) or is_bad(event.known.get("trial_type", "")):
            return NO_SOUND
        try:
            files = find_files(self._root, name)
        except NoSuchStimulus:
            if not is_chosen:
                return NOT_CHOSEN
            if pattern and not self._choices.where:
                return f"have no file such as {name}"
            raise
        if not files:
            return NO_SOUND
        if not abs(event.onset) < FOREVER:
            raise InputError(
                f"The event for {name} has no onset. Fill in its cell in the column onset."
            )
        if self._length(files[0]) < _LEAST_SECONDS:
            return f"have a sound of under {_LEAST_SECONDS} s"
        event.sounds["stimulus"] = files
        return TRIAL

    def _by_type(self, event: TableEvent, is_playing: bool) -> str:
        """Return the outcome for the event's type. A type chosen with --where makes a trial."""
        types = event.types
        if self._choices.select(event.known) and self._choices.names_any(types):
            return TRIAL
        if any(map(_RESPONSE.match, types.values())):
            return "are responses"
        if is_playing and any(map(_ENDS.search, types.values())):
            return "mark a sound's end"
        if not self._choices.select(event.known):
            return NOT_CHOSEN
        if any(_IGNORED.match(kind) and not _ATTENDED.search(kind) for kind in types.values()):
            return "are ignored sounds that start with no trial"
        return TRIAL

    def _lasts(self, event: TableEvent) -> float:
        """Return the event's length in seconds, or NaN for features with no stated duration."""
        whole = self._length(event.sounds["stimulus"][0])
        return event.duration or whole - (event.audio_onset or 0)

    def _add_named_sounds(self, trial: TableEvent) -> None:
        """Add the ignored sounds and the mixture that a pattern or the trial's own columns name."""
        if pattern := self._choices.ignored:
            trial.sounds["ignored"] = find_files(self._root, fill(pattern, trial.known))
        for key, cell in list(trial.cells.items()):
            role = "mix" if _MIXTURE.fullmatch(key) else "ignored" if _IGNORED.search(key) else None
            if not role or (role == "ignored" and pattern):
                continue
            try:
                trial.sounds.setdefault(role, []).extend(find_files(self._root, cell))
                del trial.cells[key]
            except NoSuchStimulus:  # The column may hold something else, such as a level.
                if key.endswith("file") or Path(cell).suffix[1:2].isalpha():
                    raise


def describing_columns(rows: list[Row]) -> list[str]:
    """Return the columns that could tell kinds of event apart, with the columns of types first."""
    counts = Counter(key for row in rows for key, cell in row.items() if cell)
    columns = [key for key in counts if key not in _TIMING]
    return sorted(columns, key=lambda key: not _TYPE_COLUMN.fullmatch(key))


def _length(file: InputFile) -> float:
    """Return a sound's length in seconds, or NaN for features, which need the EEG's rate."""
    try:
        return open_sound(file, None, may_be_silent=True).duration
    except InputError:
        return math.nan


def _starting_together(events: list[TableEvent]) -> Iterator[list[TableEvent]]:
    group: list[TableEvent] = []
    for event in events:
        if group and event.onset - group[0].onset > _TOGETHER:
            yield group
            group = []
        group.append(event)
    yield group


def _pair_with_rivals(together: list[TableEvent]) -> None:
    """If one of these simultaneous events is a trial, make the others its ignored sounds."""

    def is_named_as_ignored(event: TableEvent) -> bool:
        kinds = event.types.values()
        return any(_IGNORED.search(kind) and not _ATTENDED.search(kind) for kind in kinds)

    trials = [event for event in together if event.outcome == TRIAL]
    trials = [event for event in trials if not is_named_as_ignored(event)] or trials
    if len({tuple(event.sounds["stimulus"]) for event in trials}) != 1:
        return
    trial = trials[0]
    for event in together:
        if event.sounds["stimulus"] == trial.sounds["stimulus"]:
            if event.outcome == TRIAL and event is not trial:
                event.outcome = "repeat a trial's own event"
        elif event.outcome in (TRIAL, NOT_CHOSEN) or is_named_as_ignored(event):
            event.outcome = _RIVAL
            trial.sounds.setdefault("ignored", []).extend(event.sounds["stimulus"])


def _overlap_message(first: TableEvent, second: TableEvent, trials: list[TableEvent]) -> str:
    rows = [trial.known for trial in trials]
    differing = [key for key in describing_columns(rows) if first.known[key] != second.known[key]]
    fault = (
        f"The sounds at {first.onset:g} s and {second.onset:g} s overlap, so only one can be a "
        "trial"
    )
    if not differing:
        return f"{fault}. If the first was cut short, give its length in the column duration."
    example = f"{differing[0]}={first.known[differing[0]]}"
    return (
        f"{fault}. Choose the attended sounds' events, as with --where {example}. The values are "
        f"{values_of(rows, differing[:4])}."
    )
