"""What a separator is, and what it gives back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from neurosep.options import option, options_of

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.attention.candidates import Candidates
    from neurosep.attention.choice import Choice
    from neurosep.dsp.segments import AudioStream, Span

WINDOW_SECONDS = 0.14  # long enough to resolve the partials of bass notes


class Unsuitable(Exception):
    """The reason why another separator should take this mixture."""


class Doubtful(Unsuitable):
    """The reason why another separator is the better guess, though a strong side may disagree."""


class Segment(NamedTuple):
    """It waits on the disk until it is rendered, so all of it must pickle."""

    candidates: Candidates
    fit: Any  # whatever else the separator needs to render it


class Rendered(NamedTuple):
    # (samples, channels) each: the target, or when blind all sources but the last.
    # The last stem is what these leave of the mixture.
    stems: Sequence[Floats]
    factors: Mapping[str, Floats] = {}  # for --save-factors
    refinement: float = 0.0  # the share of the target that comes from contrastive NMF
    shares: Floats | None = None  # (K,) of the first set in the target, if not the weights
    warnings: Sequence[str] = ()
    caveat: str | None = None  # why nothing came apart, if so; the target is then the mixture


@dataclass(frozen=True)
class Separator:
    name: ClassVar[str]  # in the report, and for --separator
    family: ClassVar[str | None] = None  # the name for --separator, if it is another's
    follows_switches: ClassVar[bool] = True
    refits_decoder: ClassVar[bool] = False  # by itself, as it renders
    may_be_overruled: ClassVar[bool] = True  # if the side fits the mixture better than its target

    sources: int | None = option(
        None, "In the mixture.  [default: auto]", int, within=(2, 8), may_be_auto=True
    )
    seed: int = option(0, "Of all random choices.", within=(0, None))
    warnings: Sequence[str] = ()  # of what `suited_to` has found

    @property
    def known_sources(self) -> list[str]:
        """The names of those that the user has given a file for."""
        return []

    @property
    def source_count(self) -> int:
        """As given. Unless a separator can count, `auto` is two, or as many as are known."""
        return self.sources or max(2, len(self.known_sources))

    @property
    def source_names(self) -> list[str]:
        """If some are known, all the others count as one."""
        if self.known_sources:
            return [*self.known_sources, "the rest"][: self.source_count]
        return [f"source_{number}" for number in range(1, self.source_count + 1)]

    @property
    def directions(self) -> dict[str, dict[str, list[float]]]:
        """Of each source, by name and as the report has them, if `suited_to` has found any."""
        return {}

    def window(self, rate: int) -> tuple[int, int]:
        """The samples in one of its candidates' frames, and from one frame to the next."""
        from neurosep.dsp.stft import fast_length

        n_fft = fast_length(WINDOW_SECONDS * rate)
        return n_fft, n_fft // 4

    def settings(self, rate: int | None) -> dict[str, Any]:
        """The values of its options, other than its inputs. Some depend on the sample rate."""
        declared = options_of(type(self))
        return {name: getattr(self, name) for name in declared if not declared[name].is_input}

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        """This separator, with whatever it has learnt by looking, unless it raises Unsuitable.

        With `insist`, the user has asked for it by name.
        """
        return self

    def rivals(self, attended: int) -> list[Separator]:
        """Return other ways to divide the mixture, which are tried if the side fits this one badly.

        `attended` is the number of the likeliest source. Each rival is yet to be `suited_to`.
        """
        return []

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        """One segment for each span, in order."""
        raise NotImplementedError

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        """From the segment's (samples, channels) audio. With no choice, the blind sources."""
        raise NotImplementedError
