"""Record what a live run is made from: its files, its settings and its listener."""

import json
import math
import zlib
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from neurosep.files.inputs import InputFile, describe
from neurosep.files.recordings.lab_formats import describe_recording
from neurosep.files.results import sessions
from neurosep.files.results.reports import Report, recipe
from neurosep.files.results.sessions import Recorded
from neurosep.jobs.live.request import LiveRequest, Named
from neurosep.jobs.live.signals import LiveSignal
from neurosep.jobs.live.sounds import Sound
from neurosep.live import BOOST_DB, LATENCY_MS
from neurosep.study.labels import EEG

# These are the keywords of `Live` that a recording keeps, with their defaults.
ENGINE_SETTINGS: Report = {
    "boost": BOOST_DB,
    "latency": LATENCY_MS,
    "switch_every": None,
    "sources": None,
    "steering": EEG,
    "seed": None,
}


def live_recipe(request: LiveRequest, recorded: Recorded | None, copies: dict[str, Path]) -> Report:
    """Return the run's recipe, which lists all the inputs and settings that decide the result.

    A replay keeps its session's settings, except for those that are given again. `copies` holds the
    paths of the decoder and of the sham's table, if there are any.
    """
    settings: Report = ENGINE_SETTINGS | {"listener": None}
    for name in settings:
        if (given := getattr(request, name)) is not None:
            settings[name] = "never" if given == math.inf else given  # JSON has no infinity.
        elif recorded:
            settings[name] = recorded.session.settings.get(name, settings[name])
    inputs, origins = _inputs(request, recorded, copies), _origins(request)
    if settings["seed"] is None:
        # If all listeners had one sham, its luck would count as an effect in the study.
        contents = [(entry["sha256"], entry.get("member")) for entry in inputs.values()]
        differences = contents, origins, settings["listener"]
        settings["seed"] = zlib.crc32(json.dumps(differences).encode())
    return recipe("live", inputs, settings | origins)


def signal_id(asked: Report, recorded: Recorded | None) -> str | None:
    """Return text that is the same for all runs on the same EEG or side information."""
    if recorded:
        return recorded.session.started
    for role in ("eeg_samples", "eeg", "side"):
        if entry := asked["inputs"].get(role):
            parts = entry["sha256"], entry.get("member"), asked["settings"]["channels"]
            return " ".join(filter(None, parts))
    return asked["settings"].get("started")


def trial_files(
    request: LiveRequest, sound: Sound, signal: LiveSignal, output: Path
) -> Report | None:
    """Say where `trials` finds the EEG and the stems, by paths relative to the output folder."""
    if not (signal.kind == "eeg" and sound.stems):
        return None
    flags: Report = {"channels": request.excerpt.channels}
    if folder := output if request.is_recorded else request.folder:
        recorded = sessions.open_recorded(folder)
        names = "eeg.vhdr", *recorded.session.sounds
        files = [InputFile(recorded.folder / name) for name in names]
        start, seconds = 0.0, recorded.signal_seconds
        flags["channels"] = flags["channels"] or recorded.session.chosen_channels
    elif sound.has_own_stems:
        files = [
            x for x in (request.eeg, request.audio, *request.stems) if isinstance(x, InputFile)
        ]
        start, seconds = signal.start, signal.seconds
        if request.excerpt.trigger:
            start = request.excerpt.onset or 0.0
        flags |= {x: getattr(request.excerpt, x) for x in ("eeg_rate", "trigger", "occurrence")}
        flags["audio_rate"] = request.audio_rate
    else:
        return None
    eeg, mix, *stems = (file.seen_from(output) for file in files)
    return {
        "eeg": eeg,
        "eeg_onset": start,
        "eeg_seconds": seconds,
        "mix": mix,
        "stems": stems,
        "flags": {name: str(value) for name, value in flags.items() if value},
    }


def _inputs(request: LiveRequest, recorded: Recorded | None, copies: dict[str, Path]) -> Report:
    files = {f"stem_{number}": stem for number, stem in enumerate(request.stems, 1)}
    if recorded:
        files |= {path.name: InputFile(path) for path in recorded.files if path.stat().st_size}
    elif isinstance(request.audio, InputFile):
        files["mix"] = request.audio
    for role in ("side", "markers"):
        if isinstance(source := getattr(request, role), InputFile):
            files[role] = source
    files |= {Path(name).stem: InputFile(path) for name, path in copies.items()}
    inputs = {role: describe(file) for role, file in files.items()}
    if isinstance(request.eeg, InputFile):
        inputs |= describe_recording("eeg", request.eeg)
    return inputs


def _origins(request: LiveRequest) -> Report:
    """Return the settings that say where the sound, the signal and the markers come from.

    For a session they include the starting time, so that a session never counts as up to date.
    """
    flags = ["audio_rate", "side_rate", "side_start", "microphones", "play"]
    origins = {name: getattr(request, name) for name in flags} | asdict(request.excerpt)
    for name in ("audio", "side", "eeg", "markers"):
        if isinstance(getattr(request, name), Named):
            origins[name] = str(getattr(request, name))
    if request.is_realtime:
        origins["started"] = datetime.now().astimezone().isoformat(timespec="milliseconds")
    return origins | {"known_sources": [stem.path.name for stem in request.stems]}
