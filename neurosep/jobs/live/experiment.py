"""An experiment adds markers to a live run, and may take its sham from another session."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, about
from neurosep.files.results import live_runs, sessions
from neurosep.files.results.reports import Report
from neurosep.files.results.sessions import Recorded
from neurosep.files.tables.markers import read_markers
from neurosep.jobs.live.request import LiveRequest, Named
from neurosep.lab.clock import SoundClock
from neurosep.live.engine import Live
from neurosep.study.labels import SHAM
from neurosep.study.markers import EventMarker, check_marker

_TOO_RIGHT = 0.75  # A sham that is right more often than this is hardly a control.
_MOST_COMPLAINTS = 10


class MarkerSource(Protocol):
    """A source of markers is a stream, a table or a session's recording."""

    @property
    def warnings(self) -> list[str]:
        """List what has gone wrong so far."""

    def take(self, seconds: float) -> list[EventMarker]:
        """Return the new markers that have come by this time in the sound."""


class _StoredMarkers:
    """Deliver markers from a list. `count_by` says how many have come by a time in seconds."""

    def __init__(self, markers: Sequence[EventMarker], count_by: Callable[[float], int]) -> None:
        self.warnings: list[str] = []
        self._markers, self._count_by, self._taken = markers, count_by, 0

    def take(self, seconds: float) -> list[EventMarker]:
        """Return the new markers that have come by this time in the sound."""
        new = list(self._markers[self._taken : self._count_by(seconds)])
        self._taken += len(new)
        return new


class MarkerLog:
    """The log passes each marker on to the engine as it comes, and keeps it for the result."""

    def __init__(self, source: MarkerSource) -> None:
        self.markers: list[EventMarker] = []
        self._source = source
        self._complaints: dict[str, None] = {}

    @property
    def warnings(self) -> list[str]:
        """List what has gone wrong so far."""
        return [*self._source.warnings, *self._complaints]

    def pass_on(self, live: Live, seconds: float) -> list[EventMarker]:
        """Pass the new markers to `live`, and return them.

        A wrong marker gives only a warning, as it must not end a session with a listener.
        """
        new = self._source.take(seconds)
        for onset, value in new:
            try:
                live.mark(value, onset)
            except InputError as error:
                if len(self._complaints) < _MOST_COMPLAINTS:
                    self._complaints[str(error)] = None
        self.markers += new
        return new


def open_markers(
    request: LiveRequest,
    recorded: Recorded | None,
    clock: SoundClock,
    names: Sequence[str],
    can_decode: bool,
) -> MarkerLog:
    """Open a run's markers. A table is checked whole, before any sound is played."""
    source: MarkerSource = _StoredMarkers([], lambda _: 0)
    with about(request.markers):
        if isinstance(request.markers, Named):
            from neurosep.lab.feeds import MarkerFeed
            from neurosep.lab.receiver import Receiver
            from neurosep.lab.streams import find_stream

            source = MarkerFeed(Receiver(find_stream(request.markers.name, "markers")), clock)
        elif isinstance(request.markers, InputFile):
            table = read_markers(request.markers)
            for marker in table:
                check_marker(marker.value, names, can_decode)
            source = _StoredMarkers(table, lambda _: len(table))
        elif recorded:
            times, _, counts, _ = recorded.arrivals
            counts = np.append(counts, len(recorded.markers)).astype(int)
            source = _StoredMarkers(recorded.markers, lambda t: counts[np.searchsorted(times, t)])
    return MarkerLog(source)


def sham_table(request: LiveRequest, recorded: Recorded | None) -> Path | None:
    """Return the table that a yoked sham repeats, if there is one."""
    if request.sham:
        if request.sham not in live_runs.find_runs(request.sham):
            raise InputError(
                f"{request.sham} is not a result of `live`. Give --sham the folder of one session."
            )
        return live_runs.decoded_table(request.sham)
    own = recorded and recorded.folder / sessions.SHAM
    return own if own and own.exists() and request.seed is None else None


def read_sham(table: Path, stems: Sequence[str]) -> tuple[Floats, Floats]:
    """Return a yoked sham's times in seconds, and its (times, sources) probabilities.

    If the table's sources have the names of these stems, the columns follow the order of the stems.
    """
    times, sources = live_runs.read_course(table)
    with about(table):
        if stems and len(sources) != len(stems):
            raise InputError(
                f"That session had {len(sources)} sources, and this one has {len(stems)}. "
                "Give --sham a session with as many, or leave it out."
            )
        order = stems if set(stems) == sources.keys() else list(sources)
        probabilities = np.column_stack([sources[name] for name in order])
        if not np.ptp(probabilities, axis=0).any():
            raise InputError(
                "Nothing was decoded in that session, so its gains never moved. Give --sham a "
                "session that had a decoder, or leave it out."
            )
    return times, probabilities


def yoked_warnings(sham: Path | None, findings: Report) -> list[str]:
    """Warn if the session to which the sham is yoked had much the same instructions as this one."""
    own = [x for x in findings["periods"] if x["mode"] == SHAM and x["attend"]]
    if not (sham and own):
        return []
    theirs = live_runs.run_report(sham).get("periods", [])
    shared = sum(
        max(0, min(a["stop"], b["stop"]) - max(a["start"], b["start"]))
        for a in own
        for b in theirs
        if a["attend"] == b["attend"]
    )
    if shared <= _TOO_RIGHT * findings["conditions"][SHAM]["instructed_seconds"]:
        return []
    return [
        f"The session {sham} had the same instructions at the same times, so the sham helped this "
        "listener as real steering would. Give --sham a session with another order of "
        "instructions, or leave it out."
    ]
