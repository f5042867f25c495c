"""Read the lengths and pauses that MNE leaves out of BrainVision files, and write headers."""

import configparser
import filecmp
import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from neurosep.errors import InputError
from neurosep.files.inputs import require_file
from neurosep.files.recordings.gaps import Note
from neurosep.files.recordings.triggers import Event
from neurosep.files.text import as_text

# Streams spell the prefixes of volts in these ways. With no unit, LSL's convention is microvolts.
_PREFIXES = {"": "", "milli": "m", "m": "m", "nano": "n", "n": "n"}
_PREFIXES |= dict.fromkeys(["micro", "u", "µ", "μ"], "µ")


def find_parts(header: Path) -> dict[str, Path]:
    """Return the header's file of samples as "_samples", and any file of markers as "_markers"."""
    common = _read_section(header, "Common Infos")
    parts = {"_samples": find_part(header, common["datafile"])}
    if common.get("markerfile"):
        parts["_markers"] = find_part(header, common["markerfile"])
    return parts


def find_part(header: Path, name: str) -> Path:
    """Return the file that a header names, or else the one that has the header's own name.

    The second case arises when a recording's files are renamed together. Raise InputError if
    neither file exists, or if both exist and differ.
    """
    named = header.parent / name
    namesake = header.with_suffix(Path(name).suffix)
    found = [path for path in (named, namesake) if path.is_file() or path.is_symlink()]
    if not found:
        raise InputError(
            f"The header names {name}, which is missing or was renamed. Put that file beside the "
            "header."
        )
    require_file(found[0])
    if not (found[0].samefile(found[-1]) or filecmp.cmp(named, namesake, shallow=False)):
        raise InputError(
            f"The header names {name}, but {namesake.name} is there too and differs, so the files "
            "may have been renamed. Move the wrong one away."
        )
    return found[0]


def check_length(header: Path, raw: Any) -> list[str]:
    """Return a warning if the file of samples is not as long as it should be.

    MNE takes the length from the file's size, and does not check it. If the channels are stored one
    after another, a wrong length would mix them up, so InputError is raised instead.
    """
    common = _read_section(header, "Common Infos")
    samples = raw.filenames[0]
    is_whole = int(common.get("datapoints") or raw.n_times) == raw.n_times
    if common["dataformat"] == "BINARY":
        width = 2 if raw.orig_format == "short" else 4
        is_whole &= samples.stat().st_size == width * raw.n_times * len(raw.ch_names)
    fault = (
        f"The file {samples.name} is cut short, or its length differs from the header's DataPoints"
    )
    if not is_whole and common["dataorientation"] == "VECTORIZED":
        raise InputError(f"{fault}, so its channels cannot be told apart. Copy the file again.")
    return [] if is_whole else [f"{fault}. Check that the file was copied completely."]


def read_notes(markers: Path, rate: float, names: Sequence[str]) -> list[Note]:
    """Read a file of markers as annotations, with times in seconds from the first sample.

    A New Segment marker gets the length of the pause before it, if both segments have dates.
    """
    notes = []
    # Each segment's date implies a date for the first sample. A pause moves that date on.
    last_began = math.nan
    for line in _read_section(markers, "Marker Infos").values():
        kind, text, position = line.split(",")[:3]
        time = (int(position) - 1) / rate
        seconds, channels = 0.0, tuple[str, ...]()
        if "bad" in f"{kind}/{text}".lower():
            samples, channel = (int(cell or 0) for cell in [*line.split(","), ""][3:5])
            seconds, channels = samples / rate, tuple(names[channel - 1 : channel])  # 0 means all.
        if kind == "New Segment":
            began = _read_date(line.rpartition(",")[2]) - time
            seconds = began - last_began
            last_began = began
            if time <= 0 or abs(seconds) * rate <= 1.5:
                continue
        notes.append(Note(Event(time, f"{kind}/{text}".replace(r"\1", ",")), seconds, channels))
    return notes


def growing_header(
    samples_file: str, rate: float, names: Sequence[str], units: Sequence[str] | None
) -> str:
    """Return the text of a header for multiplexed float32 samples.

    The header does not give the number of samples, so more can be appended to their file.
    """
    channels = zip(names, units or [""] * len(names), strict=True)
    lines = [
        "Brain Vision Data Exchange Header File Version 1.0",
        "[Common Infos]",
        "Codepage=UTF-8",
        f"DataFile={samples_file}",
        "DataFormat=BINARY",
        "DataOrientation=MULTIPLEXED",
        f"NumberOfChannels={len(names)}",
        f"SamplingInterval={1e6 / rate!r}",
        "[Binary Infos]",
        "BinaryFormat=IEEE_FLOAT_32",
        "[Channel Infos]",
        *(
            f"Ch{number}={_escaped(name) or number},,1,{_escaped(_symbol(unit))}"
            for number, (name, unit) in enumerate(channels, 1)
        ),
    ]
    return "\n".join(lines) + "\n"


def _symbol(unit: str) -> str:
    volts = re.fullmatch(r"(.*?)[ -]?v(?:olts?)?", unit.lower() or "uv")
    return f"{_PREFIXES[volts[1]]}V" if volts and volts[1] in _PREFIXES else unit


def _escaped(text: str) -> str:
    """Make text safe for one field. The format can escape a comma, but no bracket or line break."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    return printable.strip().translate({ord(","): r"\1", ord("["): "(", ord("]"): ")"})


def _read_date(text: str) -> float:
    """Return a date in seconds on the recording computer's clock, or NaN if there is none."""
    try:
        return datetime.strptime(text, "%Y%m%d%H%M%S%f").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return math.nan


def _read_section(path: Path, title: str) -> dict[str, str]:
    """Return one section of a file, which is INI apart from its first line and a final comment."""
    text = as_text(path.read_bytes()).partition("[Comment]")[0]
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_file(line.strip() for line in text.splitlines()[1:])
    sections = [parser[name] for name in parser if name.casefold() == title.casefold()]
    return {key: value for section in sections for key, value in section.items() if value}
