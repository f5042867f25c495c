"""Separate talkers in a room, with whichever filters have done best on the latest audio.

There are up to three rival sets of filters: the newest filter estimate, an earlier estimate, and
the tracking filters of `Following`, which keep up with a turning head. Each is judged on audio that
it was not fitted to. The measure is the overlap, as good filters put little sound in two outputs at
once.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats
from neurosep.live import estimation
from neurosep.live.estimation import EstimationFailed, FilterEstimate
from neurosep.live.following import Following
from neurosep.live.layout import Layout
from neurosep.live.sources import Filtering, Sources
from neurosep.spatial import directions
from neurosep.spatial.directions import Direction

_FIRST_SECONDS = 2.5  # The first filter estimate uses this much audio.
# Up to this much audio, estimates are quick and each second adds much, so they run back to back.
_EAGER_SECONDS = 7
# The time since the scene last changed grows by this factor from one estimate to the next.
_GROWTH = 1.5
_LONGEST_WAIT, _LONGEST_WAIT_IN_DOUBT = 60, 4  # seconds between estimates
_MOVED_SECONDS = 2  # If the tracking filters win for this long, the estimates start afresh.
# The first filters are also applied to this much past audio, so that evidence starts sooner.
_LOOK_BACK_SECONDS = 6
_TICKS_IN_REACH = 4  # A filter needs this many ticks of input, including the tick that it puts out.
_JUDGING_TICKS = 6  # The overlap is averaged over about this many ticks.
# Tracking filters hardly reach so low an overlap in a room, so below this they are not tried.
_APART = 0.35
# These factors penalise the other rivals' overlap, as the newest estimate is most likely the best.
_OLDER, _FOLLOWING = 1.03, 1.1
# A talker who has moved can be counted as two. Such an estimate is recognised by an overlap that is
# more than this many times that of the tracking filters.
_SPLIT = 1.35


@dataclass
class _Rival:
    """A rival is one set of filters, with a running measure of how well they separate."""

    filtering: Filtering
    numbers: list[int]  # the source number of each output
    shared: float = 0.0  # the recent power that was in two outputs at once
    total: float = 0.0
    spectrograms: Floats = field(init=False)  # (outputs, bins, frames), of the last tick

    @property
    def overlap(self) -> float:
        """Return the overlap, from 0 if the outputs share no cell to 1 if they are all alike."""
        return self.shared / self.total if self.total else 0.0

    def judge(self, audio: Floats) -> None:
        """Filter the last tick of (samples, channels), and update the overlap."""
        self.spectrograms = self.filtering.spectrograms(audio)
        rows = self.spectrograms.reshape(len(self.numbers), -1).astype(float)
        gram = rows @ rows.T
        kept = 1 - 1 / _JUDGING_TICKS
        self.shared = kept * self.shared + (gram.sum() - gram.trace()) / (len(gram) - 1)
        self.total = kept * self.total + gram.trace()


class Room:
    """A Room finds the talkers in a mixture, and keeps their filters up to date.

    Time is counted in ticks. A filter estimate is collected at the tick when it is due, even if it
    was ready earlier, so the result does not depend on the computer's speed.
    """

    def __init__(self, layout: Layout, sources: int | None, in_background: bool) -> None:
        self._layout = layout
        self._sources = sources
        silence = np.zeros((layout.tick, layout.channels), np.float32)
        self._past = deque([silence] * _TICKS_IN_REACH, layout.ticks(estimation.MOST_SECONDS))
        self._now = 0

        self._background = ThreadPoolExecutor(1) if in_background else None
        self._learning: Callable[[], FilterEstimate | EstimationFailed] | None = None
        self._due = 0  # the tick at which that estimate is collected
        self._changed = 0  # The scene last changed at this tick, so no estimate uses earlier audio.
        self._last_estimate = 0  # the tick at which the last estimate began
        self._places: list[Direction] = []  # where each source was last heard

        self._following = Following(layout)
        self._estimated: list[_Rival] = []  # the newest first
        self._follower: _Rival | None = None
        self._estimate_won: int | None = None  # the last tick at which an estimate was best
        self._best: _Rival | None = None
        self._given = 0  # the last tick for which sources were returned
        self._numbered: tuple[Filtering | None, Floats] = None, np.zeros(0)

    def step(self, samples: Floats) -> Sources | None:
        """Take in a tick of (samples, channels), and return the sources if any have been found."""
        self._past.append(samples)
        self._now += 1
        if self._learning and self._now >= self._due:
            self._take(self._learning())
            self._learning = None
        if self._estimated:
            self._judge(self._audio_until(self._now))
        if not self._learning and self._is_time_to_learn():
            self._start_estimate()
        return self._sources_of(self._best) if self._best else None

    def _audio_until(self, tick: int) -> Floats:
        stop = tick - self._now
        return np.concatenate([self._past[n] for n in range(stop - _TICKS_IN_REACH, stop)])

    def _judge(self, audio: Floats) -> None:
        for rival in self._estimated:
            rival.judge(audio)
        scores = [rival.overlap * _OLDER**age for age, rival in enumerate(self._estimated)]
        self._best = self._estimated[int(np.argmin(scores))]
        handicap = _FOLLOWING if len(self._best.numbers) == 2 else _SPLIT
        if min(scores) < _APART:
            self._follower = None
        elif handicap * self._follow(audio, self._best).overlap < min(scores):
            self._best = self._follower

        if self._best is not self._follower:
            self._estimate_won = self._now
        elif self._estimate_won and self._now - self._estimate_won > self._layout.ticks(
            _MOVED_SECONDS
        ):
            self._changed, self._estimate_won = self._estimate_won, None

    def _follow(self, audio: Floats, estimated: _Rival) -> _Rival:
        """Update the tracking filters, and return them as a rival.

        Their outputs stand for the first two talkers of `estimated`, and they start with its
        overlap.
        """
        filters = self._following.update(audio[-2 * self._layout.tick :])
        left, right = sorted(
            sorted(estimated.numbers)[:2], key=lambda n: self._places[n].laterality
        )
        so_far = self._follower or estimated
        filtering = Filtering(filters, self._layout)
        self._follower = _Rival(filtering, [left, right], so_far.shared, so_far.total)
        self._follower.judge(audio)
        return self._follower

    def _is_time_to_learn(self) -> bool:
        ticks = self._layout.ticks
        if self._last_estimate <= self._changed:
            return self._now >= self._changed + ticks(_FIRST_SECONDS)
        is_in_doubt = self._best is None or self._best is self._follower
        # An estimate with more than two talkers may have miscounted them.
        is_in_doubt |= bool(self._estimated) and len(self._estimated[0].numbers) > 2
        longest = ticks(_LONGEST_WAIT_IN_DOUBT if is_in_doubt else _LONGEST_WAIT)
        heard = self._last_estimate - self._changed
        if heard < ticks(_EAGER_SECONDS) and not is_in_doubt:
            return True
        return self._now >= self._last_estimate + min((_GROWTH - 1) * heard, longest)

    def _start_estimate(self) -> None:
        layout = self._layout
        audio = np.concatenate(list(self._past)[self._changed - self._now :])
        learn = partial(estimation.learn, audio, layout, self._sources)
        self._learning = self._background.submit(learn).result if self._background else learn
        allowed = estimation.seconds_to_learn(len(audio) / layout.rate, layout, self._sources)
        self._last_estimate = self._now
        self._due = self._now + layout.ticks(allowed)

    def _take(self, estimate: FilterEstimate | EstimationFailed) -> None:
        if isinstance(estimate, EstimationFailed):
            if estimate.is_turning:
                self._changed = max(self._changed, self._last_estimate)
            if estimate.has_no_places:
                self._estimated, self._best = [], None
            return
        filtering = Filtering(estimate.filters, self._layout)
        if self._has_split_a_talker(filtering):
            self._changed = max(self._changed, self._last_estimate)
            return
        new = _Rival(filtering, self._numbers_of(estimate.directions))
        if not self._estimated:
            self._estimated = [new]
            return
        better = min(self._estimated, key=lambda rival: rival.overlap)
        new.shared, new.total = better.shared, better.total
        self._estimated = [new, better] if set(better.numbers) == set(new.numbers) else [new]

    def _has_split_a_talker(self, filtering: Filtering) -> bool:
        """Say whether a new estimate has counted one talker as two.

        The estimate is judged on the audio that came in while it was being made.
        """
        outputs = len(filtering.filters)
        if outputs == 2 or not self._follower or self._best is not self._follower:
            return False
        rival = _Rival(filtering, list(range(outputs)))
        for tick in range(max(self._last_estimate + 1, self._now - 2 * _JUDGING_TICKS), self._now):
            rival.judge(self._audio_until(tick))
        return rival.overlap > _SPLIT * self._follower.overlap

    def _numbers_of(self, found: list[Direction]) -> list[int]:
        """Return a source number for each direction, which is that of the nearest known source.

        New sources are numbered starting from the first channel's side. Two talkers keep their
        order from left to right, however far the head has turned, if they are being tracked or are
        the only talkers in two channels.
        """
        from_left = sorted(range(len(found)), key=lambda n: found[n].laterality)
        numbers = {}
        if len(found) == 2 and self._follower and self._best is self._follower:
            numbers = dict(zip(from_left, self._follower.numbers, strict=True))
        elif self._layout.channels == len(found) == len(self._places) == 2:
            numbers = dict(zip(from_left, (0, 1), strict=True))
        elif self._places:
            nearest = linear_sum_assignment(directions.distances(found, self._places))
            numbers = dict(zip(*nearest, strict=True))
        for output in from_left:
            if output not in numbers:
                numbers[output] = len(self._places)
                self._places.append(found[output])
            self._places[numbers[output]] = found[output]
        return [int(numbers[output]) for output in range(len(found))]

    def _sources_of(self, rival: _Rival) -> Sources:
        def by_number(outputs: np.ndarray) -> np.ndarray:
            everyone = np.zeros((len(self._places), *outputs.shape[1:]), outputs.dtype)
            everyone[rival.numbers] = outputs
            return everyone

        if self._numbered[0] is not rival.filtering:
            self._numbered = rival.filtering, by_number(rival.filtering.filters)
        first = max(self._given + 1, self._now - self._layout.ticks(_LOOK_BACK_SECONDS))
        missed = [
            rival.filtering.spectrograms(self._audio_until(n)) for n in range(first, self._now)
        ]
        self._given = self._now
        spectrograms = np.concatenate([*missed, rival.spectrograms], axis=2)
        present = by_number(np.ones(len(rival.numbers), bool))
        return Sources(self._numbered[1], by_number(spectrograms), present)
