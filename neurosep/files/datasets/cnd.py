"""List the trials of a data set in the Continuous-event Neural Data (CND) format.

CND has a file of EEG for each listener. The stimuli are in one file that all listeners share, or in
a file for each listener.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from neurosep.errors import InputError
from neurosep.files.arrays.archives import find_padding, find_rate, open_archive, read_texts
from neurosep.files.arrays.nodes import Branch, Leaf, Node
from neurosep.files.datasets import ListedTrial, Listing
from neurosep.files.datasets.choices import Choices, fill, find_files
from neurosep.files.inputs import InputFile, about, listed
from neurosep.files.recordings.stretch import TOLERANCE_SECONDS
from neurosep.study.labels import label_key
from neurosep.wording import counted

_LISTENER = re.compile(r"(pre_)?data(?:Sub|Participant)_?([a-z\d]+)\.mat", re.I)
_IGNORED = re.compile(r"unatt[a-z]*|ignor[a-z]*|distract[a-z]*|masker|compet[a-z]*", re.I)
_DERIVED = re.compile(r"deriv|onset|diff|'", re.I)


class _Cell(NamedTuple):
    """A _Cell locates one trial's array of EEG or of a feature."""

    file: InputFile
    seconds: float  # the length from the sound's start; 0 if the array is empty


class _StimulusFile(NamedTuple):
    sounds: list[dict[str, _Cell]]  # for each trial, its "stimulus" and perhaps its "ignored" sound
    conditions: list[str]
    warnings: list[str]


def find_listeners(folder: Path) -> dict[str, Path]:
    """Return each listener's file of EEG by label. Raw EEG is preferred to preprocessed EEG."""
    paths = [*_matlab_files(folder), *_matlab_files(folder / "dataCND")]
    found = [(name, path) for path in paths if (name := _LISTENER.fullmatch(path.name))]
    listeners: dict[str, Path] = {}
    for name, path in sorted(found, key=lambda each: bool(each[0][1])):
        listeners.setdefault(name[2].lstrip("0") or "0", path)
    return dict(sorted(listeners.items(), key=lambda each: (len(each[0]), each[0])))


def list_cnd(folder: Path, choices: Choices) -> Listing:
    """List the chosen trials of a CND folder, with a warning for any that cannot be used."""
    read_once = cache(_read_stimuli)
    trials, warnings = [], []
    for label, path in find_listeners(folder).items():
        if path.is_file() and not path.stat().st_size:
            warnings.append(f"The file {path} is left out, as it is empty.")
            continue
        recorded = _read_trials(path)
        with about(path):
            attended, ignored = _find_stimuli(path, label, is_needed=not choices.stimulus)
        stimuli = read_once(attended) if attended else _StimulusFile([{}] * len(recorded), [], [])
        rivals = read_once(ignored).sounds if ignored else [{}] * len(stimuli.sounds)
        if not len(recorded) == len(stimuli.sounds) == len(rivals):
            warnings.append(
                f"The file {path} is left out, as it has {counted(len(recorded), 'trial')} and "
                f"its stimuli have {len(stimuli.sounds)}, so they cannot be paired."
            )
            continue
        warnings += stimuli.warnings
        for number, (eeg, heard, rival) in enumerate(
            zip(recorded, stimuli.sounds, rivals, strict=True)
        ):
            cells = heard | ({"ignored": rival["stimulus"]} if rival else {})
            others = {"trial": str(number + 1)}
            others |= (
                {"condition": stimuli.conditions[number]}
                if number < len(stimuli.conditions)
                else {}
            )
            if trial := _trial(f"Sub{label}", eeg, cells, others):
                trials.append(trial)
            else:
                warnings.append(
                    f"The trial {eeg.file} is left out, as its EEG or its stimulus lasts under 1 s."
                )
    if not trials:
        reasons = [*warnings[:3], "…"] if len(warnings) > 3 else warnings
        raise InputError(" ".join(["The data set has no usable trial.", *reasons]))
    return Listing("CND", _as_chosen(trials, folder, choices), list(dict.fromkeys(warnings)))


def _trial(
    listener: str, eeg: _Cell, cells: dict[str, _Cell], others: dict[str, str]
) -> ListedTrial | None:
    """Return a trial that ends with the shortest of its arrays, or None if that is under 1 s.

    The EEG and the sounds are taken to start together.
    """
    cells = {role: cell for role, cell in cells.items() if role == "stimulus" or cell.seconds}
    lengths = [cell.seconds for cell in (eeg, *cells.values())]
    if min(lengths) < 1:
        return None
    duration = min(lengths) if max(lengths) - min(lengths) > TOLERANCE_SECONDS / 2 else None
    sounds = {role: [cell.file] for role, cell in cells.items()}
    return ListedTrial(listener, eeg.file, None, duration, sounds, None, others)


def _as_chosen(trials: list[ListedTrial], folder: Path, choices: Choices) -> list[ListedTrial]:
    rows = [
        {"listener": trial.listener, "subject": trial.listener.removeprefix("Sub")} | trial.others
        for trial in trials
    ]
    choices.require_known(rows)
    patterns = {"stimulus": choices.stimulus, "ignored": choices.ignored}
    chosen = []
    for trial, row in zip(trials, rows, strict=True):
        if choices.select(row):
            named = {role: find_files(folder, fill(x, row)) for role, x in patterns.items() if x}
            chosen.append(trial._replace(sounds=trial.sounds | named))
    if not chosen:
        raise InputError("No trial has all of the values that --where asks for. Ask for fewer.")
    return chosen


def _matlab_files(folder: Path) -> list[Path]:
    """Return a folder's .mat files, including links to files that have not been fetched."""
    found = folder.iterdir() if folder.is_dir() else []
    return sorted(path for path in found if path.suffix.lower() == ".mat")


def _find_stimuli(recording: Path, label: str, is_needed: bool) -> tuple[Path | None, Path | None]:
    """Return the files of a listener's attended and ignored stimuli, or else the shared files."""
    beside = recording.parent
    above = beside.resolve().parent
    found: dict[tuple[bool, str], Path] = {}
    for folder in (beside, beside / "stimCND", above / "stimCND", above):
        for path in _matlab_files(folder):
            bare = _IGNORED.sub("", path.stem)
            if name := re.fullmatch(r"[\W_]*dataStim[\W_]*([a-z\d]*)[\W_]*", bare, re.I):
                found.setdefault((bare != path.stem, label_key(name[1])), path)
    attended, ignored = (
        found.get((is_ignored, label_key(label))) or found.get((is_ignored, ""))
        for is_ignored in (False, True)
    )
    if is_needed and not attended:
        raise InputError(
            f"There is no dataStim.mat or dataStim{label}.mat beside this file, or in a folder "
            "stimCND. Say where the sounds are with --stimulus."
        )
    return attended, ignored if attended else None


def _read_trials(path: Path) -> list[_Cell]:
    with about(path), open_archive(path) as root:
        name, recording = _find_struct(root, ("eeg", "neural"))
        data = recording["data"]()
        cells = {"1": data} if isinstance(data, Leaf) else {key: data[key]() for key in data}
        rate, padding = _rate_of(recording), find_padding([recording])
        # A trial of one sample is saved as a vector, so the other trials give the channel count.
        channels = max(
            (min(x.shape) for x in cells.values() if isinstance(x, Leaf) and len(x.shape) > 1),
            default=1,
        )
        return [
            _Cell(
                InputFile(path, f"{name}/data/{key}"),
                max(0, _size(cell) / max(channels, 1) - padding) / rate,
            )
            for key, cell in cells.items()
        ]


def _read_stimuli(path: Path) -> _StimulusFile:
    """Read a file of stimuli, whose field `data` is a cell array of features by trials."""
    with about(path), open_archive(path) as root:
        name, stimuli = _find_struct(root, ("stim",))
        features = read_texts(stimuli["names"]()) if "names" in stimuli else []
        data = stimuli["data"]()
        rows = [data] if isinstance(data, Leaf) else [row() for row in data.values()]
        if isinstance(rows[0], dict):
            grid = [
                {f"{n}/{key}": row[key]() for key in row}
                for n, row in enumerate(rows, 1)
                if isinstance(row, dict)
            ]
        elif len(features) > 1:  # There is only one trial.
            grid = [{str(n): row} for n, row in enumerate(rows, 1)]
        else:
            grid = [{str(n): row for n, row in enumerate(rows, 1)}]
        rate, conditions = _rate_of(stimuli), _read_conditions(stimuli)

    features = (
        features if len(features) == len(grid) else [f"feature {n + 1}" for n in range(len(grid))]
    )
    roles = _choose_features(features)
    warnings = []
    if len(features) > len(roles):
        warnings.append(
            f"{path}: The feature {features[roles['stimulus']]!r} is taken as the stimulus. The "
            f"file's features are {listed(features)}."
        )
    by_role = {
        role: [
            _Cell(
                InputFile(path, f"{name}/data/{steps}"),
                max(cell.shape, default=0) * bool(_size(cell)) / rate,
            )
            for steps, cell in grid[number].items()
        ]
        for role, number in roles.items()
    }
    sounds = [
        dict(zip(by_role, cells, strict=True)) for cells in zip(*by_role.values(), strict=True)
    ]
    return _StimulusFile(sounds, conditions, warnings)


def _choose_features(features: list[str]) -> dict[str, int]:
    """Return the indices of the features to use as the stimulus and as any ignored sound."""
    envelopes = [n for n, feature in enumerate(features) if "env" in feature.lower()]
    envelopes.sort(key=lambda n: bool(_DERIVED.search(features[n])))
    usable = envelopes or list(range(len(features)))
    bare = [n for n, feature in enumerate(features) if feature.strip().isalpha()]
    rivals = [n for n in usable + bare if _IGNORED.search(features[n])]
    attended = next((n for n in usable if n not in rivals), 0)
    return {"stimulus": attended} | (
        {"ignored": rivals[0]} if rivals and rivals[0] != attended else {}
    )


def _read_conditions(stimuli: Branch) -> list[str]:
    """Return each trial's condition, which is stored as an index into `condNames` or as text."""
    if "condIdxs" not in stimuli:
        return []
    names = read_texts(stimuli["condNames"]()) if "condNames" in stimuli else []
    node = stimuli["condIdxs"]()
    conditions = []
    for leaf in [node] if isinstance(node, Leaf) else [cell() for cell in node.values()]:
        if isinstance(leaf, Leaf) and leaf.kind in "biuf":
            numbers = leaf.load().ravel()
            conditions += [names[int(n) - 1] if 1 <= n <= len(names) else f"{n:g}" for n in numbers]
        else:
            conditions += read_texts(leaf) or [""]
    return conditions


def _find_struct(root: Node, names: tuple[str, ...]) -> tuple[str, Branch]:
    for name in names:
        node = root[name]() if isinstance(root, dict) and name in root else None
        if isinstance(node, dict) and "data" in node:
            return name, node
    raise InputError(
        f"The file has no struct named {' or '.join(names)} with a field named data. Check that "
        "the file is in the CND format."
    )


def _rate_of(struct: Branch) -> float:
    if rate := find_rate([struct], [], has_times=False):
        return rate
    raise InputError(
        "The file has no field fs, in which CND gives the sampling rate. Add that field."
    )


def _size(cell: Node) -> int:
    return cell.size if isinstance(cell, Leaf) and cell.size > 2 else 0
