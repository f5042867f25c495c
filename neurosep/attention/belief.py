"""Estimate live which source is attended, from the side information and the sound so far.

The evidence is computed as for a whole recording, but over only the last minute. The filters for
that evidence are not causal, so the latest seconds are weighed again at each update. A second
enters the Markov chain permanently only when its evidence has settled.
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

# This is long enough to estimate the side's spectrum, and short enough to weigh again quickly.
_WINDOW_SECONDS = 60
# A second's evidence is final after this time, when the filters have decayed and even a delayed
# side has arrived.
_OPEN_SECONDS = 6
_LEAST_SECONDS = 1.5  # A spectrum cannot be whitened from less data than this.
_PATIENCE_SECONDS = 3  # After this long without side information, the attended source is unknown.
# These priors on the seconds between switches favour switching. Listeners are meant to switch in a
# closed loop, and a missed switch cannot be corrected afterwards.
_SWITCHING = {np.inf: 0.3, 60: 0.7}
# As they do offline, matched rows can resolve shorter intervals between switches.
_WITH_MATCHED_ROWS = {np.inf: 0.2, 60: 0.2, 20: 0.6}


class Belief:
    """A Belief tracks the probability that each source is attended during a live session.

    Times are in seconds of sound. `switch_every` is the mean time between switches. Pass infinity
    if the listener never switches, or None to infer the time.
    """

    def __init__(
        self,
        frame_rate: float,
        side_rate: float,
        response: Response | None,
        switch_every: float | None,
    ) -> None:
        self._frame_rate = frame_rate
        self._times = np.zeros(0)
        self._levels = np.zeros((1, 1 + mel.BANDS, 0))  # (sources, 1 + mel bands, frames)
        self._side_rate = side_rate
        self._side: Floats = np.zeros((1, 0))  # (rows, frames)
        self._side_frames = 0  # the number of frames received so far
        self._responses = responses.expected(response)
        self._matched = response if response and response.matched else None
        self._prior, usual = self._responses.prior.ravel(), _SWITCHING
        if self._matched:
            self._prior, usual = responses.matched_prior(self._matched), _WITH_MATCHED_ROWS
        self._chain = markov.Filter(self._prior, 1, switch_every, usual)
        self._closed = 0  # the first second that is not yet in the chain

    def add_sound(self, levels: Floats, times: Floats) -> None:
        """Append the sources' next frames, which lie at `times` seconds.

        `levels` is (sources, 1 + mel bands, frames). It holds each source's envelope, followed by
        that source's mel bands. New sources come last.
        """
        while len(self._levels) < len(levels):
            self._levels = np.pad(self._levels, [(0, 1), (0, 0), (0, 0)])
            self._chain.add_source()
        kept = self._times > times[-1] - _WINDOW_SECONDS
        self._times = np.concatenate([self._times[kept], times])
        self._levels = np.dstack([self._levels[..., kept], levels])

    def add_side(self, rows: Floats) -> None:
        """Append the side's next (rows, frames) values, in which NaN marks a missing value."""
        kept = self._side[:, -round(_WINDOW_SECONDS * self._side_rate) :]
        self._side = np.hstack([kept, rows]) if kept.size else rows
        self._side_frames += rows.shape[1]

    def probabilities(self) -> Floats | None:
        """Return the (sources,) probabilities that each source is attended at present.

        The result is None if there is too little side information, or if none has arrived recently.
        """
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
        # The part that all sources share in this window is evidence about the response. That
        # evidence must count only once, so it goes into the temporary copy of the chain alone.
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
        """Return the times that have both sound and a side, with the levels and the side's rows."""
        if self._side.shape[1] < 2 or len(self._times) < 2:
            return np.zeros(0), self._levels, self._side
        is_there = np.isfinite(self._side).all(axis=0)
        rows = np.vstack([np.where(is_there, 1.0, 0), np.where(is_there, self._side, 0)])
        start = (self._side.shape[1] - self._side_frames) / self._side_rate
        side = Side(rows, self._side_rate, start)
        placed = side.at(self._times)
        paired = side.covers(self._times) & np.isclose(placed[0], 1, atol=0.01)
        return self._times[paired], self._levels[..., paired], placed[1:, paired]
