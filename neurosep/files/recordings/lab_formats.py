"""EDF, BDF, BrainVision, EEGLAB and FIF, through MNE."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.arrays.clocks import Gap
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe, parsing, require_file
from neurosep.files.recordings.edf import Edf, Note
from neurosep.files.recordings.opened import Opened, Selection, line_events, true_sample
from neurosep.files.recordings.triggers import Event, annotated

_SUFFIXES = (".edf", ".bdf", ".vhdr", ".set", ".fif", ".fif.gz")
_HEADER_OF = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}
_TRIGGER_BITS = 0xFFFF  # BioSemi's Status keeps the amplifier's own state above these
_TRIGGER_LINES = ("STI101", "STI 014")  # these sum the single lines beside them
# Where time is not continuous: EEGLAB's cuts, BrainVision's pauses, and MNE's joins and skips.
_BREAK = re.compile(r"boundary|New Segment/.*|(BAD|EDGE) boundary|BAD_ACQ_SKIP")


def reads(source: InputFile) -> bool:
    if header := _HEADER_OF.get(source.path.suffix.lower()):
        raise InputError(f"is only part of a recording; give the {header} file beside it")
    return source.path.name.lower().endswith(_SUFFIXES) and not source.member


def parts_of(source: InputFile) -> dict[str, Path]:
    """A file, and those that it names as holding its samples and markers, by their role."""
    parts = {"": source.path}
    name = source.path.name.lower()
    if source.member or not name.endswith((".vhdr", ".set", ".fif", ".fif.gz")):
        return parts
    require_file(source.path)
    with about(source):
        # An epoched FIF file has no list of them, and an epoched EEGLAB file keeps its own name.
        named = getattr(_loaded(source), "filenames", [source.path.with_suffix(".fdt")])
        others = [p for p in map(Path, named) if p.exists() and not p.samefile(source.path)]
        parts |= {"_samples" + f"{n}" * (n > 1): path for n, path in enumerate(others, 1)}
        if name.endswith(".vhdr"):
            parts["_markers"] = _marker_file(source.path)
    return {role: path for role, path in parts.items() if path.exists()}


def describe_recording(role: str, source: InputFile) -> dict[str, dict[str, str]]:
    """Report entries for a file and its parts."""
    parts = {role + part: InputFile(path) for part, path in parts_of(source).items()}
    return {name: describe(file) for name, file in (parts | {role: source}).items()}


def open_recording(source: InputFile) -> Opened:
    loaded = _loaded(source)
    edf = None
    if source.path.suffix.lower() in (".edf", ".bdf"):
        with parsing("a recording"):
            edf = Edf(source.path)

    def select(picks: list[int]) -> Selection:
        with parsing("a recording"):
            if edf:
                return _from_edf(source, loaded, edf, picks)
            if hasattr(loaded, "events"):
                return _from_epochs(source, loaded, picks)
            return _from_raw(loaded, picks)

    return Opened(
        names=list(loaded.ch_names),
        channels=len(loaded.ch_names),
        eeg=[i for i, kind in enumerate(loaded.get_channel_types()) if kind == "eeg"],
        select=select,
        bad=[loaded.ch_names.index(name) for name in loaded.info["bads"]],
        rates=edf.rates if edf else (),
    )


def _loaded(source: InputFile, **options: Any) -> Any:
    """MNE's Raw, or else its Epochs."""
    require_extra("eeg", f"reading {source.path}")
    import mne

    suffix = source.path.suffix.lower()
    if suffix in (".edf", ".bdf"):
        options["encoding"] = "latin-1"  # which cannot fail; the annotations are read elsewhere
    with parsing("a recording"):
        try:
            return mne.io.read_raw(source.path, verbose="error", **options)
        except (TypeError, ValueError, RuntimeError) as error:
            if suffix == ".set" and "trials" in str(error):
                return mne.read_epochs_eeglab(source.path, verbose="error")
            if suffix in (".fif", ".gz") and "No raw data" in str(error):
                return mne.read_epochs(source.path, preload=False, verbose="error")
            raise


def _marker_file(header: Path) -> Path:
    """The one that it names or, as MNE has it if that is gone, the one with its own name."""
    named = re.search(rb"(?im)^MarkerFile\s*=\s*(.*?)\s*$", header.read_bytes())
    names = [named[1].decode(code, "replace") for code in ("utf-8", "cp1252")] if named else []
    paths = (header.parent / name for name in names)
    return next(filter(Path.is_file, paths), header.with_suffix(".vmrk"))


def _reader(raw: Any, picks: list[int]) -> Any:
    def read(start: int, stop: int) -> Floats:
        with parsing("a recording"):
            return raw.get_data(picks, start, stop, verbose="error")

    return read


def _from_raw(raw: Any, picks: list[int]) -> Selection:
    rate = float(raw.info["sfreq"])
    notes = _notes(raw.annotations, raw.first_time)
    gaps = _breaks(notes, rate)

    def events(rate: float) -> list[Event]:
        found = _in_true_time(notes, rate, gaps)
        if (line := _trigger_line(raw)) is not None:
            found += line_events(_reader(raw, [line])(0, raw.n_times)[0], rate, gaps)
        return found

    return Selection(rate, int(raw.n_times), _reader(raw, picks), events, gaps)


def _from_edf(source: InputFile, whole: Any, edf: Edf, picks: list[int]) -> Selection:
    """MNE brings all channels to the fastest one's rate, and does that rightly only if it loads
    the whole file. So it is shown only those that are wanted."""
    raw = whole
    if len(set(edf.rates)) > 1:
        is_mixed = len({edf.rates[pick] for pick in picks}) > 1
        wanted = [whole.ch_names[pick] for pick in picks]
        raw = _loaded(source, include=wanted, exclude_after_unique=True, preload=is_mixed)
        picks = [raw.ch_names.index(name) for name in wanted]
    rate = float(raw.info["sfreq"])
    notes = edf.notes()
    pauses = edf.pauses(rate)
    cuts = [] if any(gap.missing for gap in pauses) else _breaks(notes, rate)
    gaps = sorted([*pauses, *cuts], key=lambda gap: gap.sample)

    def events(rate: float) -> list[Event]:
        found = _in_true_time(notes, rate, cuts)
        if (line := _trigger_line(whole)) is not None:
            ratio = edf.rates[line] / rate
            own = [
                Gap(round(g.sample * ratio), g.missing and round(g.missing * ratio)) for g in gaps
            ]
            if source.path.suffix.lower() == ".bdf":
                codes = edf.digital(line) & _TRIGGER_BITS
            else:  # there the codes may be scaled, like any signal
                alone = _loaded(source, include=[whole.ch_names[line]], exclude_after_unique=True)
                codes = _reader(alone, [0])(0, alone.n_times)[0]
            found += line_events(codes, edf.rates[line], own)
        return found

    cut = [f"the file is cut short, by {edf.missing_records} record(s)"] * bool(edf.missing_records)
    return Selection(rate, int(raw.n_times), _reader(raw, picks), events, gaps, warnings=cut)


def _from_epochs(source: InputFile, epochs: Any, picks: list[int]) -> Selection:
    import mne

    rate = float(epochs.info["sfreq"])
    length = len(epochs.times)
    count = len(epochs.events)

    def read(start: int, stop: int) -> Floats:
        number, first = divmod(start, length)
        with parsing("a recording"):
            return epochs.get_data(picks, item=number, verbose="error")[0][:, first:][
                :, : stop - start
            ]

    def events(rate: float) -> list[Event]:
        if source.path.suffix.lower() == ".set":  # it times them as if the epochs were end to end
            with parsing("a recording"):
                return [note.event for note in _notes(mne.read_annotations(source.path), 0.0)]
        names = {code: name for name, code in epochs.event_id.items()}
        return [
            Event(number * length / rate - epochs.tmin, names.get(code, str(code)), str(code))
            for number, code in enumerate(epochs.events[:, 2])
        ]

    return Selection(rate, count * length, read, events, (), float(epochs.tmin), length)


def _notes(annotations: Any, first_time: float) -> list[Note]:
    listed = zip(annotations.onset, annotations.description, annotations.duration, strict=True)
    return [Note(annotated(float(at - first_time), str(text)), float(s)) for at, text, s in listed]


def _breaks(notes: Iterable[Note], rate: float) -> list[Gap]:
    """Only EEGLAB says how much is gone."""
    gaps: dict[int, Gap] = {}
    for event, seconds in notes:
        if _BREAK.fullmatch(event.name):
            sample = math.ceil(event.time * rate - 0.01)
            is_known = event.name == "boundary" and seconds > 0
            gaps[sample] = Gap(sample, round(seconds * rate) if is_known else None)
    return [gaps[sample] for sample in sorted(gaps)]


def _in_true_time(notes: Iterable[Note], rate: float, gaps: Sequence[Gap]) -> list[Event]:
    return [e._replace(time=true_sample(round(e.time * rate, 3), gaps) / rate) for e, _ in notes]


def _trigger_line(raw: Any) -> int | None:
    lines = np.flatnonzero(np.array(raw.get_channel_types()) == "stim").tolist()
    summed = [line for line in lines if raw.ch_names[line] in _TRIGGER_LINES]
    return next(iter(summed + lines), None)
