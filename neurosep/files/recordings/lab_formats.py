"""Read EDF, BDF, BrainVision, EEGLAB and FIF recordings through MNE."""

import copy
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.arrays.stamps import Gap
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe, parsing, require_file
from neurosep.files.recordings import bids, brainvision
from neurosep.files.recordings.channels import Channels
from neurosep.files.recordings.edf import Edf, is_bdf
from neurosep.files.recordings.gaps import (
    MEASURED_CUT,
    Bad,
    Note,
    marked_bad,
    note_of_text,
    read_marks,
)
from neurosep.files.recordings.opened import Opened, Selection, line_events
from neurosep.files.recordings.triggers import Event
from neurosep.files.unpacking import plain_name, unpacked

_SUFFIXES = (".edf", ".bdf", ".vhdr", ".set", ".fif")
_HEADER_OF = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}
_SIGNATURES = {b"0       ": ".edf", b"Brain": ".vhdr", b"MATLAB": ".set", b"\0\0\0d": ".fif"}
_TRIGGER_BITS = 0xFFFF  # The higher bits of BioSemi's Status hold the amplifier's own state.
_TRIGGER_LINES = ("STI101", "STI 014")  # These channels combine the single trigger lines.


def is_lab_format(source: InputFile) -> bool:
    """Say whether the file's name is that of a format that this module reads.

    Raise InputError for a file of samples or markers, which must be opened through its header.
    """
    if header := _HEADER_OF.get(source.path.suffix.lower()):
        raise InputError(
            f"This file is only part of a recording. Give the {header} file beside it."
        )
    return bool(_find_suffix(source.path)) and not source.member


def parts_of(source: InputFile) -> dict[str, Path]:
    """Return all the files that make up a recording, each by a suffix that names its role.

    The file itself has the key "". The others are the files that hold its samples and markers, and
    any BIDS tables of its channels and events.
    """
    parts = {"": source.path}
    for kind in ("channels", "events"):
        if sidecar := bids.find_sidecar(source.path, kind):
            parts[f"_{kind}"] = sidecar
    suffix = _find_suffix(source.path)
    if (
        source.member
        or suffix not in (".vhdr", ".set", ".fif")
        or plain_name(source.path) != source.path
    ):
        return parts
    require_file(source.path)
    with about(source), parsing("a recording"):
        _require_true_suffix(source.path)
        if suffix == ".vhdr":
            return parts | brainvision.find_parts(source.path)
        # MNE lists no files for epochs. EEGLAB's epochs may be in an .fdt file of the same name.
        named = getattr(_load(source.path), "filenames", [source.path.with_suffix(".fdt")])
        others = [p for p in map(Path, named) if p.exists() and not p.samefile(source.path)]
    for number, path in enumerate(others, 1):
        parts["_samples" if number == 1 else f"_samples{number}"] = path
    return parts


def describe_recording(role: str, source: InputFile) -> dict[str, dict[str, str]]:
    """Return a report's entries, with paths and hashes, for a recording and each of its parts."""
    parts = {role + part: InputFile(path) for part, path in parts_of(source).items()}
    return {name: describe(file) for name, file in (parts | {role: source}).items()}


def open_recording(file: Path) -> Opened:
    """Open a recording, which may be gzipped, and list its channels."""
    plain = unpacked(file)
    with parsing("a recording"):
        _require_true_suffix(plain.path)
        loaded = _load(plain.path)
        edf = Edf(plain.path) if _find_suffix(file) in (".edf", ".bdf") else None

    def select(picks: list[int]) -> Selection:
        with parsing("a recording"):
            if edf:
                selection = _select_from_edf(plain.path, loaded, edf, picks)
            elif hasattr(loaded, "events"):
                selection = _select_from_epochs(plain.path, loaded, picks)
            else:
                selection = _select_from_raw(plain.path, loaded, picks)
        return selection._replace(file=plain)

    names = list(loaded.ch_names)
    eeg = [number for number, kind in enumerate(loaded.get_channel_types()) if kind == "eeg"]
    marked = [number for number, name in enumerate(names) if name in loaded.info["bads"]]
    channels = Channels(names, len(names), eeg, edf.rates if edf else ())
    return Opened(channels, select, marked, is_in_volts=True)


def _find_suffix(path: Path) -> str:
    return next(filter(plain_name(path).name.lower().endswith, _SUFFIXES), "")


def _require_true_suffix(path: Path) -> None:
    """Raise InputError if the file's content is in another format than its name says.

    MNE chooses its reader by the name, and would read BDF's 24-bit samples as EDF's 16-bit ones.
    """
    with path.open("rb") as file:
        head = file.read(256)
    found = [suffix for signature, suffix in _SIGNATURES.items() if head.startswith(signature)]
    if is_bdf(head):
        found = [".bdf"]
    if found and found != [_find_suffix(path)]:
        raise InputError(
            f"The content is that of a {found[0]} file; rename it so that its name ends in "
            f"{found[0]}."
        )


def _load(path: Path, **options: Any) -> Any:
    """Open the file as MNE's Raw, or as Epochs if the file is cut into epochs."""
    require_extra("eeg", f"reading {path}")
    import mne

    # MNE logs to stdout, and `verbose` is not enough, as threads undo each other's setting.
    mne.set_log_level("error")
    suffix = _find_suffix(path)
    if suffix in (".edf", ".bdf"):
        options["encoding"] = "latin-1"  # Latin-1 cannot fail, and `Edf` reads the annotations.
    if suffix == ".vhdr":
        samples = brainvision.find_parts(path)["_samples"].absolute()
        options["overrides"] = {"data_fname": samples, "marker_fname": False}
    try:
        return mne.io.read_raw(path, verbose="error", **options)
    except (TypeError, ValueError, RuntimeError) as error:
        if suffix == ".set" and "trials" in str(error):
            return mne.read_epochs_eeglab(path, verbose="error")
        if "No raw data" in str(error):
            return mne.read_epochs(path, preload=False, verbose="error")
        raise


def _read_samples(raw: Any, picks: list[int], start: int = 0, stop: int | None = None) -> Floats:
    with parsing("a recording"):
        return raw.get_data(picks, start, stop, verbose="error")


def _select_from_raw(path: Path, raw: Any, picks: list[int]) -> Selection:
    rate = float(raw.info["sfreq"])
    warnings = []
    if _find_suffix(path) == ".vhdr":
        warnings = brainvision.check_length(path, raw)
        markers = brainvision.find_parts(path).get("_markers")
        notes = brainvision.read_notes(markers, rate, raw.ch_names) if markers else []
    elif _find_suffix(path) == ".set":
        _check_eeglab_samples(path, raw)
        notes = _read_eeglab_notes(path) if len(raw.annotations) else []
    else:
        notes = read_raw_notes(raw)
    events, gaps, blanks, bad = read_marks(notes, rate)

    def find_events(rate: float) -> list[Event]:
        if (line := _find_trigger_line(raw)) is None:
            return events
        return events + line_events(_read_samples(raw, [line])[0], rate, gaps)

    read = partial(_read_samples, raw, picks)
    return Selection(
        rate, int(raw.n_times), read, find_events, gaps, blanks, warnings=warnings, bad=bad
    )


def _select_from_edf(path: Path, whole: Any, edf: Edf, picks: list[int]) -> Selection:
    """Select channels of an EDF or BDF file, in which the channels' rates may differ.

    MNE resamples all channels to the highest rate, and does so correctly only if it loads the whole
    file. So a file with several rates is opened again with only the wanted channels.
    """
    raw = whole
    if len(set(edf.rates)) > 1:
        is_mixed = len({edf.rates[pick] for pick in picks}) > 1
        wanted = [whole.ch_names[pick] for pick in picks]
        raw = _load(path, include=wanted, exclude_after_unique=True, preload=is_mixed)
        picks = [raw.ch_names.index(name) for name in wanted]
    rate = float(raw.info["sfreq"])
    events, gaps, blanks, bad = read_marks(edf.read_notes(), rate, edf.find_pauses(rate))

    def find_events(rate: float) -> list[Event]:
        if (line := _find_trigger_line(whole)) is None:
            return events
        ratio = edf.rates[line] / rate
        own = [Gap(round(g.sample * ratio), g.missing and round(g.missing * ratio)) for g in gaps]
        if _find_suffix(path) == ".bdf":
            codes = edf.read_digital(line) & _TRIGGER_BITS
        else:  # In EDF the codes may be scaled like any other signal.
            alone = _load(path, include=[whole.ch_names[line]], exclude_after_unique=True)
            codes = _read_samples(alone, [0])[0]
        return events + line_events(codes, edf.rates[line], own)

    read = partial(_read_samples, raw, picks)
    return Selection(
        rate, int(raw.n_times), read, find_events, gaps, blanks, warnings=edf.warnings, bad=bad
    )


def _select_from_epochs(path: Path, epochs: Any, picks: list[int]) -> Selection:
    rate = float(epochs.info["sfreq"])
    length = len(epochs.times)

    def read(start: int, stop: int) -> Floats:
        number, first = divmod(start, length)
        with parsing("a recording"):
            epoch = epochs.get_data(picks, item=number, verbose="error")[0]
        return epoch[:, first : first + stop - start]

    if _find_suffix(path) == ".set":  # EEGLAB times events as if the epochs were end to end.
        events = [note.event for note in _read_eeglab_notes(path)]
    else:
        names = {code: name for name, code in epochs.event_id.items()}
        events = [
            Event(number * length / rate - epochs.tmin, names.get(code, str(code)), str(code))
            for number, code in enumerate(epochs.events[:, 2])
        ]
    samples = len(epochs.events) * length
    bad = [
        Bad(range(number * length + span.start, number * length + span.stop), channels)
        for number, spans in enumerate(marked_in_epochs(epochs))
        for span, channels in spans
    ]
    first_time = float(epochs.tmin)
    return Selection(rate, samples, read, lambda _: events, (), (), first_time, length, bad=bad)


def marked_in_epochs(epochs: Any) -> Iterator[list[Bad]]:
    """Yield the stretches that are annotated as bad in each epoch, in samples from its start.

    MNE keeps such epochs if it is told not to reject by annotation.
    """
    # MNE drops an annotation's channels as it assigns it to epochs, so they go into its text.
    if notes := epochs.annotations:
        texts = ["@@".join([note["description"], *note.get("ch_names", ())]) for note in notes]
        named = type(notes)(notes.onset, notes.duration, texts, notes.orig_time)
        epochs = copy.copy(epochs).set_annotations(named)
    for own in epochs.get_annotations_per_epoch():
        notes = [note_of_text(at - epochs.tmin, text, seconds) for at, seconds, text in own]
        yield [
            Bad(range(max(span.start, 0), min(span.stop, len(epochs.times))), channels)
            for span, channels in marked_bad(notes, epochs.info["sfreq"])
        ]


def _check_eeglab_samples(path: Path, raw: Any) -> None:
    samples = raw.filenames[0]
    if samples.suffix.lower() == ".fdt":
        brainvision.find_part(path, samples.name)
        if samples.stat().st_size != 4 * raw.n_times * len(raw.ch_names):
            raise InputError(
                f"The file {samples.name} is cut short, or belongs to another recording. Copy it "
                "again."
            )


def _read_eeglab_notes(path: Path) -> list[Note]:
    """Read the annotations from the file, as a Raw clips their durations at the last sample."""
    import mne

    with mne.use_log_level("error"):
        return _as_notes(mne.read_annotations(path), 0.0)


def read_raw_notes(raw: Any) -> list[Note]:
    """Return a Raw's annotations, with times in seconds from its first sample.

    MNE clips a duration at the end of the samples. So the length of a cut that reaches the end is
    unknown, and is given as 0.
    """
    notes = _as_notes(raw.annotations, raw.first_time)
    for place, (event, seconds, _) in enumerate(notes):
        if MEASURED_CUT.fullmatch(event.name) and event.time + seconds >= raw.times[-1]:
            notes[place] = Note(event, 0.0)
    return notes


def _as_notes(annotations: Any, first_time: float) -> list[Note]:
    notes = []
    for each in annotations:
        text = "@@".join([each["description"], *each.get("ch_names", ())])
        notes.append(note_of_text(float(each["onset"] - first_time), text, float(each["duration"])))
    return notes


def _find_trigger_line(raw: Any) -> int | None:
    lines = np.flatnonzero(np.array(raw.get_channel_types()) == "stim").tolist()
    summed = [line for line in lines if raw.ch_names[line] in _TRIGGER_LINES]
    return next(iter(summed + lines), None)
