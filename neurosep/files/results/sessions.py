"""Record everything that comes into a live session, so that the session can be replayed.

A recording cannot be made a second time. So, unlike a result, it is written directly under its
final name, and is never replaced. Its files are complete and readable after each `flush`.
"""

import json
import shutil
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile as sf

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.inputs import about, parsing
from neurosep.files.recordings.brainvision import growing_header
from neurosep.study.markers import EventMarker

RECORDING_FORMAT = 2
FOLDER, DECODER, SHAM = "recording", "decoder.npz", "sham.csv"
_HEADER, _ARRIVALS, _MARKERS = "session.json", "arrivals.csv", "markers.jsonl"


class Session(NamedTuple):
    """A Session holds the header of a recording, which is saved as session.json."""

    started: str
    settings: dict[str, Any]  # the settings of `Live`
    stems: list[str]
    signal: str  # "eeg", "side" or "none"
    signal_rate: float
    channels: int  # the number of channels in the signal
    names: list[str] | None
    picks: list[int]  # the channels that were used, from 0
    response: dict[str, Any] | None  # the response of the decoder that made the side information
    # Format 1 has none of the following.
    units: list[str] | None = None  # the channels' units, as their stream stated them
    has_decoder: bool = True  # It applies only to EEG. A calibration has no decoder.
    has_markers: bool = False
    chosen_channels: str | None = None  # as given to --channels

    @property
    def sounds(self) -> list[str]:
        """Return the names of the sound files, first the mixture's and then each stem's."""
        return ["sound.wav", *(f"stem_{number}.wav" for number in range(1, len(self.stems) + 1))]

    @property
    def samples_file(self) -> str:
        """Return the name of the file that holds the signal as multiplexed float32 samples."""
        return f"{self.signal}.eeg"


class Arrival(NamedTuple):
    """An Arrival says how much had come in for one decision, and how late it was applied."""

    time: float  # when the decision was due, in seconds of sound
    frames: int  # of the signal
    markers: int = 0
    late: float = 0.0  # in seconds


class Recorder:
    """A Recorder writes a session into the folder `recording` while the session runs.

    An earlier recording is moved aside. `copies` maps names to files that are copied into the
    folder.
    """

    def __init__(
        self, output: Path, session: Session, rate: int, channels: int, copies: Mapping[str, Path]
    ) -> None:
        self._folder = folder = output / FOLDER
        self._session = session
        self._sound: list[Floats] = []
        self._signal: list[Floats] = []
        self._lines = {_MARKERS: [], _ARRIVALS: [",".join(Arrival._fields)]}
        self._earlier = None
        if folder.exists():
            aside = (output / f"{FOLDER}_{number}" for number in count(1))
            self._earlier = folder.rename(next(path for path in aside if not path.exists()))
        folder.mkdir()
        for name, path in copies.items():
            shutil.copyfile(path, folder / name)
        for name in session.sounds:  # RF64 is WAV without the limit of 4 GB.
            with (folder / name).open("wb") as file:
                sf.write(file, np.zeros((0, channels)), rate, "FLOAT", format="RF64")
        names = session.names or [str(n) for n in range(1, session.channels + 1)]
        text = growing_header(session.samples_file, session.signal_rate, names, session.units)
        (folder / f"{session.signal}.vhdr").write_text(text, "utf-8")
        self.flush()
        header = {"tool": "neurosep", "format": RECORDING_FORMAT} | session._asdict()
        (folder / _HEADER).write_text(json.dumps(header, indent=2) + "\n")

    def discard(self) -> None:
        """Remove a recording that received no sound, and restore any that was moved aside."""
        shutil.rmtree(self._folder)
        if self._earlier:
            self._earlier.rename(self._folder)

    def add_sound(self, inputs: Floats) -> None:
        """Queue (samples, channels) of audio, with the mixture's channels and then each stem's."""
        self._sound.append(inputs)

    def add_signal(self, frames: Floats) -> None:
        """Queue (frames, channels) of the EEG or of the side information."""
        self._signal.append(frames)

    def add_marker(self, marker: EventMarker) -> None:
        """Queue a marker exactly as it came, whatever characters it has."""
        self._lines[_MARKERS].append(json.dumps(marker._asdict()))

    def add_arrival(self, arrival: Arrival) -> None:
        """Queue the timing of a decision, so that a replay can decide and steer in the same way."""
        self._lines[_ARRIVALS].append("{:.3f},{},{},{:.3f}".format(*arrival))

    def flush(self) -> None:
        """Append everything that is queued to the files.

        The sound is written last, so that an interrupted write leaves no sound without its signal.
        """
        with (self._folder / self._session.samples_file).open("ab") as samples:
            samples.writelines(frames.astype("<f4").tobytes() for frames in self._signal)
        for name, lines in self._lines.items():
            with (self._folder / name).open("a") as text:
                text.writelines(f"{line}\n" for line in lines)
            lines.clear()
        if self._sound:
            names = self._session.sounds
            sounds = np.hsplit(np.concatenate(self._sound), len(names))
            for name, sound in zip(names, sounds, strict=True):
                _append(self._folder / name, sound)
        self._sound, self._signal = [], []


class Recorded(NamedTuple):
    """A Recorded session is one that has been opened for reading, as for a replay."""

    folder: Path
    session: Session
    arrivals: Floats  # (4, decisions), with the fields of an Arrival
    markers: list[EventMarker]

    @property
    def decoder(self) -> Path | None:
        """Return the path of the copy of the session's decoder, or None if it had no decoder."""
        has_one = self.session.signal == "eeg" and self.session.has_decoder
        return self.folder / DECODER if has_one else None

    @property
    def files(self) -> list[Path]:
        """Return the paths of the header and of the files that hold the recorded input."""
        names = [_HEADER, _ARRIVALS, *self.session.sounds, self.session.samples_file]
        return [self.folder / name for name in names + [_MARKERS] * self.session.has_markers]

    @property
    def signal_seconds(self) -> float:
        """Return the signal's length in seconds. The signal may end a little before the sound."""
        frames = (self.folder / self.session.samples_file).stat().st_size // 4
        return frames // self.session.channels / self.session.signal_rate

    def read_signal(self, start: int, stop: int) -> Floats:
        """Return the (frames, channels) from `start` up to `stop`, or up to the recording's end."""
        channels = self.session.channels
        with (self.folder / self.session.samples_file).open("rb") as file:
            file.seek(4 * channels * start)
            values = np.fromfile(file, "<f4", channels * max(stop - start, 0))
        return values[: len(values) - len(values) % channels].reshape(-1, channels)


def has_recording(output: Path) -> bool:
    """Say whether a session has been recorded in this folder."""
    return (output / FOLDER / _HEADER).is_file()


def check_free(output: Path, overwrite: bool) -> None:
    """Raise InputError unless a new session may be recorded in this folder.

    Even with `overwrite`, an earlier recording is only moved aside, and is not deleted.
    """
    if not (output / FOLDER).exists():
        return
    if not has_recording(output):
        raise InputError(
            f"The folder has an entry named {FOLDER} that neurosep did not write. Choose another "
            "folder with -o."
        )
    if not overwrite:
        raise InputError(
            "The folder already holds a session's recording. Add --overwrite to move that "
            "recording aside, or choose another folder with -o."
        )


def open_recorded(path: Path) -> Recorded:
    """Open a recording, given the session's folder or the folder `recording` inside it."""
    folder = path if (path / _HEADER).exists() else path / FOLDER
    with about(path):
        if not (folder / _HEADER).is_file():
            raise InputError(
                "This is a folder with no live session's recording in it. Give the folder of a "
                "session, or a file."
            )
        with parsing("a session's recording"):
            header = json.loads((folder / _HEADER).read_bytes())
            if header["format"] > RECORDING_FORMAT:
                raise InputError(
                    f"The recording was saved in the newer format {header['format']}, so upgrade "
                    "neurosep to read it."
                )
            session = Session(**{name: header[name] for name in header.keys() & Session._fields})
            has_channels = all(pick < session.channels for pick in session.picks)
            if session.signal not in ("eeg", "side", "none") or not has_channels:
                raise ValueError(f"The signal or the channels in {_HEADER} are not valid.")
            rows = [Arrival(*line.split(",")) for line in _whole_lines(folder / _ARRIVALS)[1:]]  # type: ignore[arg-type]
            lines = _whole_lines(folder / _MARKERS) if session.has_markers else []
            markers = [EventMarker(float(x["onset"]), x["value"]) for x in map(json.loads, lines)]
            return Recorded(folder, session, np.array(rows, float).reshape(-1, 4).T, markers)


def _whole_lines(path: Path) -> list[str]:
    """Return a file's lines, without a last line that was cut short when the session was killed."""
    return path.read_text().split("\n")[:-1]


def _append(path: Path, sound: Floats) -> None:
    """Append audio to a WAV file, and close the file, as only that updates its header."""
    try:
        with path.open("r+b", 0) as file, sf.SoundFile(file.fileno(), "r+", closefd=False) as wav:
            wav.seek(0, sf.SEEK_END)
            wav.write(sound)
    except (sf.LibsndfileError, AssertionError):  # soundfile asserts that it wrote everything.
        raise InputError("Part of the recording could not be written. Is the disk full?") from None
