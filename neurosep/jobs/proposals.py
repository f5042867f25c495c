"""Set up a request's separators, and share their candidate sources among a batch's listeners."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from neurosep.dsp.segments import AudioStream
from neurosep.errors import InputError
from neurosep.files.audio.sounds import open_sound
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.spool import Spool
from neurosep.jobs.requests import Request
from neurosep.options import Option
from neurosep.pipelines.rivals import Proposals
from neurosep.progress import Track, untracked
from neurosep.separators import all_options, auto
from neurosep.separators.interface import Separator


def by_name(files: Sequence[InputFile]) -> dict[str, InputFile]:
    """Return the files by their names, or by their paths where two have the same name."""
    names = [str(file._replace(path=Path(file.path.name))) for file in files]
    return {
        name if names.count(name) == 1 else str(file): file
        for name, file in zip(names, files, strict=True)
    }


class SoundFiles(Mapping[str, AudioStream]):
    """SoundFiles maps the names of files to their sounds, and opens each file on first use."""

    def __init__(self, files: Sequence[InputFile], rate: int | None, option: Option) -> None:
        if len(set(files)) < len(files):
            raise InputError(
                f"{Counter(files).most_common()[0][0]}: The file is given twice. Give it only once."
            )
        self._files = by_name(files)
        self._rate = rate
        self._option = option
        self._opened: dict[str, AudioStream] = {}

    def __getitem__(self, name: str) -> AudioStream:
        if name not in self._opened:
            file, option = self._files[name], self._option
            if option.recurring:
                sound = _kept_open(file, self._rate, describe(file)["sha256"])
            else:
                sound = open_sound(file, self._rate, may_be_silent=option.may_be_silent)
            self._opened[name] = sound
        return self._opened[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


@lru_cache(maxsize=16)
def _kept_open(file: InputFile, rate: int | None, sha256: str) -> AudioStream:
    return open_sound(file, rate)


def separators_for(request: Request, rate: int) -> list[Separator]:
    """Return the separators that may run for this request, in order, with their options set."""
    given = dict(request.options)
    for name, value in request.options.items():
        if (option := all_options()[name]).kind is Mapping:
            given[name] = SoundFiles(value, request.audio_rate, option)
    return auto.set_up(request.separator, given, rate)


class Proposer:
    """A Proposer keeps the last mixture and its candidates, for the next listener who heard it."""

    def __init__(self, threads: int, track: Track = untracked) -> None:
        self._threads = threads
        self._track = track
        self._lock = threading.Lock()
        self._mixtures: dict[object, AudioStream] = {}
        self._routed: dict[object, Proposals] = {}

    def mixture(self, request: Request, sha256: str) -> AudioStream:
        """Open the request's mixture, or return the open one if it has the same contents."""
        key = sha256, request.mix.member, request.audio_rate
        with self._lock:
            if key not in self._mixtures:
                self._mixtures = {key: open_sound(request.mix, request.audio_rate)}
            return self._mixtures[key]

    def propose(
        self, request: Request, mixture: AudioStream, separators: list[Separator], key: object
    ) -> tuple[Proposals, bool]:
        """Return the mixture's candidate sources, and whether they were reused from an earlier job.

        `key` must stand for all that the candidates depend on.
        """
        with self._lock, about(request.mix):
            if key in self._routed:
                return self._routed[key], True
            self._routed.clear()
            asked, threads = request.separator, self._threads
            self._routed[key] = Proposals(mixture, separators, asked, threads, self._track, Spool)
            return self._routed[key], False
