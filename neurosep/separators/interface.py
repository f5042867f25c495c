"""What a separator is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from neurosep.arrays import Floats
from neurosep.attention.candidates import Candidates
from neurosep.attention.choice import Choice
from neurosep.dsp.segments import AudioStream, Span
from neurosep.dsp.solo import Solo
from neurosep.dsp.spectrogram import Dictionary
from neurosep.settings import Settings


class Given(NamedTuple):
    """What is known of the sources besides the mixture."""

    stems: Mapping[str, AudioStream] = {}
    solos: Mapping[str, Solo] = {}
    dictionary: Dictionary | None = None  # the decoder's

    def names(self, sources: int) -> list[str]:
        """Of the candidates, if there are stems or solos. All that have none count as one."""
        return [*self.stems, *self.solos, "the rest"][:sources]


class Rendered(NamedTuple):
    # (samples, channels) each: the target, or when blind all sources but the last.
    # The pipeline makes the last stem from what these leave.
    stems: Sequence[Floats]
    factors: Mapping[str, Floats] = {}  # for --save-factors
    refinement: float = 0.0  # the share of the target that comes from contrastive NMF
    shares: Floats | None = None  # (K,) of the first set in the target, if not the weights
    warnings: Sequence[str] = ()


class Segment(NamedTuple):
    """A segment waits on the disk until it is rendered, so all of it must pickle."""

    candidates: Candidates
    # Takes its (samples, channels) audio, the choice or None if blind, the settings and threads.
    render: Callable[[Floats, Choice | None, Settings, int], Rendered]


class Separator(Protocol):
    def objection(self, mixture: AudioStream, settings: Settings, given: Given) -> str | None:
        """Why another separator should take this mixture, if there is a reason.

        An empty string declines it for a reason that is not worth telling the user.
        """

    def propose(
        self,
        mixture: AudioStream,
        spans: Sequence[Span],
        settings: Settings,
        given: Given,
        threads: int,
    ) -> Iterator[Segment]:
        """One segment for each span, in order."""
