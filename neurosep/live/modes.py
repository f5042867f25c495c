"""The mode of steering decides what moves the gains: the EEG, the cue, a sham, or nothing."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.live.sham import DrawnSham, YokedSham
from neurosep.study.labels import CUE, EEG, SHAM
from neurosep.study.markers import Condition, EventMarker


class ModeSettings(NamedTuple):
    """ModeSettings holds the first mode of steering, and all that a later mode may need."""

    first_mode: str
    names: Sequence[str]  # of all the sources that a marker may name
    yoked: YokedSham | None
    seed: int  # for a sham that is not yoked


class ModeSwitch:
    """A ModeSwitch follows the markers, and picks the probabilities for the current mode."""

    def __init__(self, settings: ModeSettings) -> None:
        self.condition = Condition(settings.first_mode)
        self.markers_received = 0
        self._names = settings.names
        self._sham = settings.yoked or DrawnSham(settings.seed)
        self._shammed: Floats | None = None
        self._waiting: list[EventMarker] = []  # with the earliest onset first

    def advance(self, markers: Iterable[EventMarker], time: float) -> None:
        """Take in new markers, and apply each one whose onset is at or before this time."""
        if new := list(markers):
            self.markers_received += len(new)
            self._waiting = sorted(self._waiting + new, key=lambda marker: marker.onset)
        while self._waiting and self._waiting[0].onset <= time:
            self.condition = self.condition.after(self._waiting.pop(0).value, self._names)

    def move_sham(self, time: float, sources: int) -> None:
        """Update the sham to this time, in seconds.

        The sham runs in every mode, as the decoder does, so that a change to either mode feels the
        same to the listener.
        """
        self._shammed = self._sham.probabilities(time, sources)

    def steering(self, decoded: Floats | None, sources: int) -> Floats | None:
        """Return the probabilities to steer by, or None if the mixture is to be played."""
        mode, instructed = self.condition
        if mode == CUE and instructed is not None and instructed < sources:
            return np.eye(sources)[instructed]
        return {EEG: decoded, SHAM: self._shammed}.get(mode)
