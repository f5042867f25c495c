"""Who is attended now, from the side and the sound so far.

The evidence is that of a whole recording, but of the last minute. Its filters reach both ways, so
the latest seconds are weighed again each time, and only then enter the Markov chain for good.
"""

from copy import copy

import numpy as np

from neurosep.arrays import Floats, standardised
from neurosep.attention import evidence, markov, responses
from neurosep.attention.evidence import Envelopes
from neurosep.attention.matched import weigh_matched
from neurosep.attention.side import Side
from neurosep.decoding.response import Response
from neurosep.features import mel

_WINDOW_SECONDS = 60  # enough to learn the side's spectrum, and quick to weigh again
_OPEN_SECONDS = 6  # the filters have died away by then, and a slow side has come in
_LEAST_SECONDS = 1.5  # from which a spectrum can be flattened
_PATIENCE_SECONDS = 3  # with no side for longer, who is attended is no longer known
# Closed loops are run to be switched in, and a switch that is missed cannot be gone back over.
_SWITCHING = {np.inf: 0.3, 60: 0.7}
_WITH_MATCHED_ROWS = {np.inf: 0.2, 60: 0.2, 20: 0.6}  # As offline, these resolve shorter spells.


class Belief:
    """Times are seconds of sound. `switch_every` is infinite for never, or None to infer it."""

    def __init__(
        self,
        frame_rate: float,
        side_rate: float,
        response: Response | None,
        switch_every: float | None,
    ) -> None:
        self._frame_rate = frame_rate
        self._times = np.zeros(0)
        self._levels = np.zeros((1, 1 + mel.BANDS, 0))  # as `add_sound` takes them, at those times
        self._side_rate = side_rate
        self._side: Floats = np.zeros((1, 0))  # (rows, frames)
        self._side_frames = 0  # so far
        self._responses = responses.expected(response)
        self._matched = response if response and response.matched else None
        self._prior, usual = self._responses.prior.ravel(), _SWITCHING
        if self._matched:
            self._prior, usual = responses.matched_prior(self._matched), _WITH_MATCHED_ROWS
        self._chain = markov.Filter(self._prior, 1, switch_every, usual)
        self._closed = 0  # the first second that is not yet in the chain

    def add_sound(self, levels: Floats, times: Floats) -> None:
        """Take the next (sources, 1 + mel bands, frames): each one's envelope, and then its bands.

        New sources come last.
        """
        while len(self._levels) < len(levels):
            self._levels = np.pad(self._levels, [(0, 1), (0, 0), (0, 0)])
            self._chain.add_source()
        kept = self._times > times[-1] - _WINDOW_SECONDS
        self._times = np.concatenate([self._times[kept], times])
        self._levels = np.dstack([self._levels[..., kept], levels])

    def add_side(self, rows: Floats) -> None:
        """Its next (rows, frames), with NaN where it is missing."""
        kept = self._side[:, -round(_WINDOW_SECONDS * self._side_rate) :]
        self._side = np.hstack([kept, rows]) if kept.size else rows
        self._side_frames += rows.shape[1]

    def probabilities(self) -> Floats | None:
        """(sources,), or None if there is too little of the side, or none of late."""
        times, levels, side = self._paired()
        if len(times) < _LEAST_SECONDS * self._frame_rate:
            return None
        now = self._times[-1]
        if now - times[-1] > _PATIENCE_SECONDS:
            return None
        first = int(times[0])
        envelopes = Envelopes(levels[:, 0], times - first, self._frame_rate, levels[:, 1:])
        weighed = self._weigh(side, envelopes)

        def of_second(second: int) -> Floats:
            nothing = np.zeros_like(weighed.log_likelihoods[0])
            return weighed.log_likelihoods[second - first] if second >= first else nothing

        while self._closed < now - _OPEN_SECONDS:
            self._chain.update(of_second(self._closed))
            self._closed += 1
        chain = copy(self._chain)
        for second in range(self._closed, int(times[-1])):
            chain.update(of_second(second))
        # What the window's common part says of the response counts once, so only in this copy.
        hint = np.log((weighed.prior + 1e-12) / (self._prior + 1e-12))
        return chain.update(of_second(int(times[-1])) + hint[:, None])

    def _weigh(self, side: Floats, envelopes: Envelopes) -> evidence.Evidence:
        covered = np.ones(side.shape[1], bool)
        if self._matched:
            rows = side[-len(self._matched.matched) :]
            return weigh_matched(rows, self._matched, covered, envelopes)
        summed = standardised(side).sum(axis=0, keepdims=True)
        return evidence.weigh_envelope(summed, covered, envelopes, self._responses)

    def _paired(self) -> tuple[Floats, Floats, Floats]:
        """Return the times that have both sound and a side, and their levels and side's rows."""
        if self._side.shape[1] < 2 or len(self._times) < 2:
            return np.zeros(0), self._levels, self._side
        is_there = np.isfinite(self._side).all(axis=0)
        rows = np.vstack([np.where(is_there, 1.0, 0), np.where(is_there, self._side, 0)])
        start = (self._side.shape[1] - self._side_frames) / self._side_rate
        side = Side(rows, self._side_rate, start)
        placed = side.at(self._times)
        paired = side.covers(self._times) & np.isclose(placed[0], 1, atol=0.01)
        return self._times[paired], self._levels[..., paired], placed[1:, paired]
