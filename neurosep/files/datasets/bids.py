"""List the trials of a BIDS-EEG data set, with onsets that count the recordings' pauses."""

from collections import Counter
from pathlib import Path

from neurosep.errors import InputError
from neurosep.files.datasets import ListedTrial, Listing, Tally
from neurosep.files.datasets.choices import Choices, Row, values_of
from neurosep.files.datasets.events import (
    NO_SOUND,
    NOT_CHOSEN,
    TRIAL,
    EventSorter,
    TableEvent,
    describing_columns,
)
from neurosep.files.inputs import InputFile, about, listed, require_file
from neurosep.files.recordings.bids import entities_of, find_sidecar, read_rows
from neurosep.files.recordings.gaps import true_span
from neurosep.files.recordings.reading import read_clock
from neurosep.files.unpacking import plain_name
from neurosep.study.labels import label_key
from neurosep.wording import counted

_RECORDINGS = (".vhdr", ".edf", ".bdf", ".set", ".fif", ".xdf")
_LONG_NAMES = {"ses": "session", "task": "task", "acq": "acquisition", "run": "run"}


def is_bids(folder: Path) -> bool:
    """Say whether a folder has a BIDS data set's description, or folders such as `sub-01`."""
    return (folder / "dataset_description.json").exists() or any(folder.glob("sub-*/"))


def list_bids(root: Path, choices: Choices) -> Listing:
    """List the chosen trials of a BIDS data set, and count the outcomes of all its events."""
    people = _read_participants(root / "participants.tsv")
    recordings = _find_recordings(root)
    tables = {path: find_sidecar(path, "events") for path in recordings}
    rows = {table: read_rows(table, ["onset"]) if table else [] for table in set(tables.values())}
    carried = {path: _carried(path, people) for path in recordings}
    contexts = {path: carried[path] | _names(path) for path in recordings}
    choices.require_known(
        [contexts[path] | row for path in recordings for row in rows[tables[path]]]
    )

    sorter = EventSorter(root, choices)
    trials, every, without = [], [], []
    for path in recordings:
        with about(tables[path]):
            events = sorter.sort(rows[tables[path]], contexts[path])
        every += events
        if own := [event for event in events if event.outcome == TRIAL]:
            trials += _in_true_time(path, own, carried[path])
        elif not choices.where or not events:
            without.append(path.name)
    tallies = _tallies(every)
    if not trials:
        raise InputError(_why_none(every, tallies))

    warnings = [f"No event is a trial in {listed(without, 5)}."] if without else []
    left_out = Counter[str]()
    for _, outcome, count in tallies:
        if not outcome.startswith("are taken") and outcome not in (NO_SOUND, NOT_CHOSEN):
            left_out[outcome] += count
    warnings += [
        f"Events that {why} are left out ({counted(count, 'event')} in all)."
        for why, count in left_out.items()
    ]
    return Listing("BIDS", trials, warnings, tallies)


def _find_recordings(root: Path) -> list[Path]:
    """Return the recordings' paths, including gzipped files and links that DataLad must fetch."""
    folders = [*root.glob("sub-*/eeg"), *root.glob("sub-*/ses-*/eeg")]
    found = sorted(path for folder in folders for path in folder.iterdir())
    recordings: dict[Path, Path] = {}
    for path in found:  # A file that was unpacked sorts before its .gz, and is taken in its place.
        plain = plain_name(path)
        if plain.match("sub-*_eeg.*") and plain.suffix.lower() in _RECORDINGS:
            recordings.setdefault(plain, path)
    if not recordings:
        raise InputError(
            "The data set has no EEG recording with a path such as "
            "sub-01/eeg/sub-01_task-story_eeg.vhdr. Check that it follows BIDS-EEG."
        )
    return list(recordings.values())


def _read_participants(path: Path) -> dict[str, Row]:
    rows = read_rows(path, ["participant_id"]) if path.is_file() or path.is_symlink() else []
    return {label_key(row.pop("participant_id").removeprefix("sub-")): row for row in rows}


def _carried(recording: Path, people: dict[str, Row]) -> Row:
    """Return the cells that every trial of the recording gets in the table."""
    entities = entities_of(recording)
    own = {long: entities[short] for short, long in _LONG_NAMES.items() if short in entities}
    return own | people.get(label_key(entities["sub"]), {})


def _names(recording: Path) -> Row:
    """Return a recording's entities, with the further names that a pattern or --where may use."""
    entities = entities_of(recording)
    listener = f"sub-{entities['sub']}"
    return entities | {"subject": entities["sub"], "listener": listener, "participant_id": listener}


def _in_true_time(path: Path, events: list[TableEvent], carried: Row) -> list[ListedTrial]:
    """Turn events into trials whose times count the recording's pauses, which BIDS does not."""
    require_file(path)
    rate, gaps = read_clock(InputFile(path))
    trials = []
    for event in sorted(events, key=lambda event: event.onset):
        start, stop = (round(rate * (event.onset + x)) for x in (0, event.duration or 0))
        true = true_span(start, stop, gaps)
        onset = event.onset + (true.start - start) / rate
        duration = event.duration and event.duration + (len(true) - stop + start) / rate
        listener, others = event.known["listener"], carried | event.cells
        trials.append(
            ListedTrial(
                listener, InputFile(path), onset, duration, event.sounds, event.audio_onset, others
            )
        )
    return trials


def _tallies(events: list[TableEvent]) -> list[Tally]:
    """Count the events by their outcome and their type.

    The type is from `trial_type`, or else from the column of types that has the fewest values.
    """
    columns = dict.fromkeys(key for event in events for key in event.types)
    sizes = {key: len({event.types.get(key) for event in events}) for key in columns}
    column = (
        "trial_type"
        if "trial_type" in sizes
        else min(sizes, key=lambda key: (sizes[key] < 2, sizes[key]), default="")
    )
    kinds = (f"{column}={event.types.get(column, 'n/a')}" if column else "any" for event in events)
    counts = Counter(zip(kinds, (event.outcome for event in events), strict=True))
    tallies = [Tally(kind, outcome, count) for (kind, outcome), count in counts.items()]
    return sorted(tallies, key=lambda tally: (tally.outcome != TRIAL, tally.outcome))


def _why_none(events: list[TableEvent], tallies: list[Tally]) -> str:
    if not events:
        return (
            "No recording has a table of events, such as sub-01_task-story_events.tsv. Add these "
            "tables to the data set."
        )
    if reasons := [f"events that {why} ({count}×)" for _, why, count in tallies if why != NO_SOUND]:
        return (
            f"No event is a trial. The data set has {listed(reasons, 5)}. Check --stimulus and "
            "--where."
        )
    columns = describing_columns([event.cells for event in events])[:4]
    values = values_of([event.known for event in events], columns)
    return (
        "No event names a sound in a column stim_file. Say where the sounds are, as with "
        f"--stimulus 'stimuli/{{{next(iter(columns), 'task')}}}.wav'."
    ) + (f" The events' values are {values}." if values else "")
