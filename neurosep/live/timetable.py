"""The timetable says when each decision reaches the audio path, and logs what was applied."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.live.layout import Layout
from neurosep.live.steering import Decision

_STALE_SECONDS = 3  # With no decision for this long, the listener hears the mixture.
_KEPT = 1000  # The logs are capped, so that a caller who never reads them keeps enough memory.


class Applied(NamedTuple):
    """An Applied entry says what the audio path steered by, until the next entry."""

    sample: int  # the sample of the input from which the entry holds
    probabilities: Floats  # (sources,), as in a Decision
    decoded: Floats
    is_steered: bool


class Timetable:
    """A Timetable holds the slow path's decisions until they are due.

    Any thread may append decisions to `coming`. The filter changes only between two steps of the
    audio path.
    """

    def __init__(self, layout: Layout, passing: Floats) -> None:
        self.coming: deque[Decision] = deque()
        self.decisions: deque[Decision] = deque(maxlen=_KEPT)  # without their filters
        self.applied: deque[Applied] = deque(maxlen=_KEPT)
        self.latest = Applied(0, np.zeros(0), np.zeros(0), False)
        self.most_late = 0.0  # in seconds
        # A replay delays each decision by the seconds by which it was late in the session.
        self.recorded_delays: Sequence[float] = ()
        self._layout = layout
        self._passing = self._wanted = passing
        self._last_due = 0
        self._is_stale = False

    def filter_at(self, sample: int) -> Floats:
        """Take the decisions that are due at this step, and return the filter to play."""
        decision = None
        while self.coming and self._due(self.coming[0]) <= sample:
            decision = self._take(sample)
            self.most_late = max(self.most_late, (sample - decision.sample) / self._layout.rate)
        if sample - self._last_due > _STALE_SECONDS * self._layout.rate:
            if not self._is_stale:
                sources = len(self.latest.probabilities)
                unknown = np.ones(sources) / max(sources, 1)
                self._log(Applied(sample, unknown, unknown, False))
            self._is_stale = True
            return self._passing
        if decision:
            self._is_stale = False
            self._log(
                Applied(sample, decision.probabilities, decision.decoded, decision.is_steered)
            )
        return self._wanted

    def close(self, samples: int) -> None:
        """Keep the decisions that came after the last block, although they were never applied."""
        next_step = -(-samples // self._layout.step) * self._layout.step
        while self.coming:
            self._take(max(next_step, self.coming[0].sample))

    def _due(self, decision: Decision) -> int:
        layout = self._layout
        number = decision.sample // layout.tick - 1
        seconds = self.recorded_delays[number] if number < len(self.recorded_delays) else 0
        return decision.sample + round(seconds * layout.rate / layout.step) * layout.step

    def _take(self, sample: int) -> Decision:
        decision = self.coming.popleft()
        if decision.filter is not None:
            self._wanted = decision.filter if decision.filter.size else self._passing
        self._last_due = decision.sample
        self.decisions.append(decision._replace(filter=None, late=sample - decision.sample))
        return decision

    def _log(self, applied: Applied) -> None:
        self.latest = applied
        self.applied.append(applied)
