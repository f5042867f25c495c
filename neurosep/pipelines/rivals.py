"""Let strong side information choose among rival ways to divide one mixture into sources.

The audio alone gives a best guess at the separator and at the number of sources. If that guess
leaves much of a strong side signal unexplained, the other ways that the audio did not rule out are
tried too.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurosep import offline
from neurosep.attention.agreement import GOOD_ENOUGH, PRICE
from neurosep.attention.side import Side
from neurosep.dsp.segments import AudioStream
from neurosep.progress import Track, untracked
from neurosep.separators import auto
from neurosep.separators.interface import Separator, Unsuitable
from neurosep.wording import counted

_LEAST_WEIGHT = 0.1


class Contender(NamedTuple):
    """A Contender holds one set of candidate sources, and how well the side information fits."""

    route: auto.Route
    proposal: offline.Proposal
    attention: offline.Attention | None = None  # None until the side information has been applied
    weight: float = 1.0  # the weight of its target in the average, where the best one has 1


def render(weighed: Sequence[Contender], threads: int) -> Iterator[offline.Part]:
    """Yield the first contender's output for each segment, averaged with that of the others.

    Another contender is averaged in only where both it and the first one separated the sources.
    """
    each = (offline.render(x.proposal, x.route.separator, x.attention, threads) for x in weighed)
    for best, *others in zip(*each, strict=True):
        stems, total = best.stems, 1.0
        for part, rival in zip(others, weighed[1:], strict=True):
            if not (best.rendered.caveat or part.rendered.caveat):
                total += rival.weight
                stems = stems + np.float32(rival.weight / total) * (part.stems - stems)
        yield best._replace(stems=stems)


class Proposals:
    """Proposals makes each set of candidates for a mixture once, for all the listeners to share."""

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
        self._rivals: dict[object, Contender | None] = {}
        self._lock = threading.Lock()
        self.first = self._proposed(auto.route(separators, asked, mixture, threads))

    def settle(self, side: Side | None, switch_every: float | None = None) -> list[Contender]:
        """Return the set of candidates that fits the side best, followed by any that come close.

        `switch_every` is the mean time between switches of attention in seconds, or None to infer
        it. With no side, the result is the set that the audio alone suggested.
        """
        if side is None:
            return [self.first]
        route, proposal = self.first.route, self.first.proposal
        attention = offline.attend(proposal, route.separator, side, switch_every, self._threads)
        best = Contender(route, proposal, attention)
        first = leading = attention.agreement
        if not (first and leading):
            return [best]
        own = route.separator.rivals(int(attention.given.probabilities.mean(axis=0).argmax()))
        rivals = [*route.passed_over, *own]
        if not first.is_strong:
            # A very soft talker hardly shows in the mixture. So if only one source was found, one
            # rival is tried even though the side is weak.
            rivals = own[:1] if route.separator.source_count == 1 else []
        tried = [(best, first)]
        for separator in rivals:
            if max(leading.target, leading.mixture) > GOOD_ENOUGH:
                break
            if not (rival := self._rival(separator)):
                continue
            theirs = offline.attend(
                rival.proposal, rival.route.separator, side, switch_every, self._threads, first
            )
            assert theirs.agreement
            tried.append((rival._replace(attention=theirs), theirs.agreement))
            if theirs.agreement.log_evidence > leading.log_evidence + PRICE:
                best, leading = tried[-1]
        # A noisy side fits a poor rival nearly as well as a clean separation, so that stays pure.
        is_clean = best.route is route and not route.separator.is_rough(self._mixture.channels)
        if is_clean or not leading.is_strong:
            return [best]
        others = [
            x._replace(weight=fit.weight_beside(leading)) for x, fit in tried if x is not best
        ]
        return [best, *(each for each in others if each.weight > _LEAST_WEIGHT)]

    def _rival(self, separator: Separator) -> Contender | None:
        """Return the candidates of a rival separator, which are made on first use.

        Return None if the separator cannot take this mixture, or if the user named another one.
        """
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
                        "the side information fits its result better than the result of "
                        f"{first.name} with {counted(first.source_count, 'source')}"
                    )
                    route = auto.Route(suited, reason, list(suited.warnings))
                    self._rivals[key] = self._proposed(route)
            return self._rivals[key]

    def _proposed(self, route: auto.Route) -> Contender:
        arguments = self._threads, self._track, self._new_list
        return Contender(route, offline.propose(self._mixture, route.separator, *arguments))
