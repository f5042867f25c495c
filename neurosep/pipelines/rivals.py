"""Rival ways to divide one mixture, among which a strong side chooses.

The audio alone gives a best guess at the separator and at the number of sources. If that leaves
much of a strong side unexplained, the other ways that the audio left open are tried too.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from neurosep import offline
from neurosep.attention.agreement import GOOD_ENOUGH, PRICE
from neurosep.attention.side import Side
from neurosep.dsp.segments import AudioStream
from neurosep.progress import Track, untracked
from neurosep.separators import auto
from neurosep.separators.interface import Separator, Unsuitable


class Routed(NamedTuple):
    route: auto.Route
    proposal: offline.Proposal


class Proposals:
    """A mixture's sets of candidates. Each is made once, for all the listeners who heard it."""

    def __init__(
        self,
        mixture: AudioStream,
        separators: Sequence[Separator],
        asked: str,
        threads: int,
        track: Track = untracked,
        new_list: Callable[[], Any] = list,
    ) -> None:
        self._mixture, self._asked, self._threads = mixture, asked, threads
        self._track, self._new_list = track, new_list
        self._rivals: dict[object, Routed | None] = {}
        self._lock = threading.Lock()
        self.first = self._proposed(auto.route(separators, asked, mixture, threads))

    def settle(self, side: Side, switch_every: float | None) -> tuple[Routed, offline.Attention]:
        """Return the candidates that suit the side best, and what it says about them."""
        best = self.first
        route, proposal = best
        attention = offline.attend(proposal, route.separator, side, switch_every, self._threads)
        first = leading = attention.agreement
        if not (first and leading):
            return best, attention
        attended = int(attention.given.probabilities.mean(axis=0).argmax())
        rivals = [*route.passed_over, *route.separator.rivals(attended)]
        if not first.is_strong:
            # A very soft talker hardly shows in the mixture, so a lone source always has one rival.
            rivals = (
                route.separator.rivals(attended)[:1] if route.separator.source_count == 1 else []
            )
        for separator in rivals:
            if max(leading.target, leading.mixture) > GOOD_ENOUGH:
                break
            if not (rival := self._rival(separator)):
                continue
            theirs = offline.attend(
                rival.proposal, rival.route.separator, side, switch_every, self._threads, first
            )
            if theirs.agreement and theirs.agreement.log_evidence > leading.log_evidence + PRICE:
                best, attention, leading = rival, theirs, theirs.agreement
        return best, attention

    def _rival(self, separator: Separator) -> Routed | None:
        """Return None if it cannot take this mixture, or if the user asked for another by name."""
        if self._asked not in (auto.AUTO, separator.name):
            return None
        key = type(separator), repr(separator.settings(None)), getattr(separator, "place", None)
        with self._lock:
            if key not in self._rivals:
                try:
                    suited = separator.suited_to(self._mixture, True, self._threads)
                except Unsuitable:
                    self._rivals[key] = None
                else:
                    first = self.first.route.separator
                    reason = (
                        f"the side fits it better than it fits {first.name} with "
                        f"{first.source_count} source(s)"
                    )
                    route = auto.Route(suited, reason, list(suited.warnings))
                    self._rivals[key] = self._proposed(route)
            return self._rivals[key]

    def _proposed(self, route: auto.Route) -> Routed:
        arguments = self._threads, self._track, self._new_list
        return Routed(route, offline.propose(self._mixture, route.separator, *arguments))
