"""Describe and check what was asked of `live`, without importing any slow library."""

import time
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.jobs.common import folder_of, short_name
from neurosep.jobs.requests import taken
from neurosep.options import dashed
from neurosep.study.labels import CUE, EEG


class Named(NamedTuple):
    """A Named refers to a sound device or an LSL stream, and is written `kind:name`."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True)
class LiveRequest:
    """A LiveRequest holds the flags of one live run. A flag that was not given is None or empty."""

    audio: InputFile | Named  # The file may be an earlier session's folder.
    side: InputFile | Named | None = None
    eeg: InputFile | Named | None = None
    decoder: Path | None = None
    stems: tuple[InputFile, ...] = ()
    markers: InputFile | Named | None = None
    steering: str | None = None
    sham: Path | None = None
    seed: int | None = None
    listener: str | None = None
    play: str | None = None
    microphones: tuple[int, ...] | None = None  # counted from 1
    boost: float | None = None
    latency: float | None = None
    switch_every: float | None = None
    sources: int | None = None
    audio_rate: int | None = None
    side_rate: float | None = None
    side_start: float | None = None
    excerpt: Excerpt = Excerpt()

    @classmethod
    def from_flags(cls, flags: dict[str, Any]) -> Self:
        """Make a request from the command's flags, and raise InputError if they conflict."""
        request = taken(cls, flags | {"excerpt": taken(Excerpt, flags)})
        must_decode = not request.folder and request.steering in (None, EEG)
        if (request.side and request.eeg) or (must_decode and not request.signal):
            raise InputError(
                "Give exactly one of --side and --eeg to steer by. Neither is needed if AUDIO is "
                "a session's folder."
            )
        if must_decode and request.eeg and not request.decoder:
            raise InputError(
                "Steering by --eeg needs --decoder, which `neurosep train` makes. To record a "
                "calibration without one, give --steering off."
            )
        if request.steering == CUE and not (request.markers or request.folder):
            raise InputError("--steering cue follows the instructions, so it needs --markers.")
        for what, names in request._misfits().items():
            for name in names:
                if flags.get(name) not in (None, ()):
                    flag = "--stem" if name == "stems" else dashed(name)
                    raise InputError(f"{flag} does not go with {what}. Leave {flag} out.")
        return request

    @property
    def signal(self) -> InputFile | Named | None:
        """Return the file or stream of side information or EEG, if one was given."""
        return self.side or self.eeg

    @property
    def folder(self) -> Path | None:
        """Return the folder of the session to replay, or None if the audio is not a folder."""
        is_folder = isinstance(self.audio, InputFile) and self.audio.path.is_dir()
        return self.audio.path if isinstance(self.audio, InputFile) and is_folder else None

    @property
    def is_recorded(self) -> bool:
        """Say whether any input comes from a device or a stream, and so must be recorded."""
        return any(isinstance(each, Named) for each in (self.audio, self.signal, self.markers))

    @property
    def is_realtime(self) -> bool:
        """Say whether the run must keep the pace of the sound, as it is recorded or played."""
        return self.is_recorded or self.play is not None

    def default_folder(self) -> Path:
        """Return the default output folder, named after a session's time or a replay's inputs."""
        if self.is_realtime:
            return Path(time.strftime("%Y-%m-%d_%H-%M-%S"))
        assert isinstance(self.audio, InputFile)
        if not isinstance(self.signal, InputFile):
            return Path(f"{self.audio.path.resolve().name}__replay")
        return folder_of(self.signal.path) / f"{short_name(self.audio)}__{short_name(self.signal)}"

    def _misfits(self) -> dict[str, list[str]]:
        """Return, for each kind of input that was given, the flags that cannot be used with it."""
        placing = ["trigger", "occurrence", "onset", "side_start"]
        of_eeg = ["decoder", *(each.name for each in fields(Excerpt) if each.name != "duration")]
        misfits = {}
        if self.folder:
            rates = ["audio_rate", "eeg_rate", "side_rate"]
            misfits["a session's folder"] = ["side", "eeg", "stems", *rates, *placing]
        if isinstance(self.audio, Named):
            misfits["a device"] = ["stems"]
        else:
            misfits["sound from a file"] = ["microphones"]
        if isinstance(self.signal, Named):
            misfits["a stream"] = placing
        if self.side:
            misfits["--side"] = of_eeg
        if self.eeg:
            misfits["--eeg"] = ["side_rate", "side_start"]
        if not (self.signal or self.folder):
            misfits["a run without --eeg or --side"] = [*of_eeg, "side_rate", "side_start"]
        if self.stems:
            misfits["--stem"] = ["sources"]
        return misfits
