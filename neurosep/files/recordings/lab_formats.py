"""EDF, BDF, BrainVision, EEGLAB and FIF, through MNE."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe, parsing

_SUFFIXES = (".edf", ".bdf", ".vhdr", ".set", ".fif", ".fif.gz")
_HEADER_OF = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}
_TRIGGER_BITS = 0xFFFF  # BioSemi's Status keeps the amplifier's own state above these


class Opened(NamedTuple):
    """A recording whose samples are still on the disk."""

    rate: float | None
    names: list[str] | None
    eeg: list[int]  # channels that the file calls EEG
    bad: list[int]
    shape: tuple[int, ...]  # (channels, samples)
    read: Callable[[list[int], int, int], Floats]
    triggers: Callable[[], list[tuple[str, float]]]  # names, and seconds from the start


def reads(source: InputFile) -> bool:
    if header := _HEADER_OF.get(source.path.suffix.lower()):
        raise InputError(f"is only part of a recording; give the {header} file beside it")
    return source.path.name.lower().endswith(_SUFFIXES) and not source.member


def describe_recording(role: str, source: InputFile) -> dict[str, dict[str, str]]:
    """Report entries for a file, and for those beside it that hold its samples and markers."""
    entries = {role: describe(source)}
    if source.path.suffix.lower() in _HEADER_OF.values() and not source.member:
        with about(source):
            parts = {
                "samples": Path(_raw(source).filenames[0]),
                "markers": source.path.with_suffix(".vmrk"),
            }
        entries |= {
            f"{role}_{part}": describe(InputFile(p)) for part, p in parts.items() if p.exists()
        }
    return entries


def open_raw(source: InputFile) -> Opened:
    raw = _raw(source)

    def read(picks: list[int], start: int, stop: int) -> Floats:
        with parsing("a recording"):
            return raw.get_data(picks, start, stop, verbose="error")

    return Opened(
        float(raw.info["sfreq"]),
        list(raw.ch_names),
        eeg=[i for i, kind in enumerate(raw.get_channel_types()) if kind == "eeg"],
        bad=[raw.ch_names.index(name) for name in raw.info["bads"]],
        shape=(len(raw.ch_names), int(raw.n_times)),
        read=read,
        triggers=lambda: _triggers(raw, is_biosemi=source.path.suffix.lower() == ".bdf"),
    )


def _raw(source: InputFile) -> Any:
    require_extra("eeg", f"reading {source.path}")
    import mne

    with parsing("a recording"):
        return mne.io.read_raw(source.path, verbose="error")


def _triggers(raw: Any, is_biosemi: bool) -> list[tuple[str, float]]:
    import mne

    notes = raw.annotations
    found = list(zip(map(str, notes.description), notes.onset - raw.first_time, strict=True))
    if "stim" in raw.get_channel_types():
        with parsing("a recording"):
            events = mne.find_events(
                raw,
                consecutive=True,
                shortest_event=1,
                initial_event=True,
                mask=_TRIGGER_BITS if is_biosemi else None,
                verbose="error",
            )
        found += [(str(code), (at - raw.first_samp) / raw.info["sfreq"]) for at, _, code in events]
    return sorted({(name, round(float(time), 6)) for name, time in found}, key=lambda e: e[::-1])
