"""Define the interface of a separator, and the values that a separator returns.

A separator works in three steps. `suited_to` examines the mixture, `propose` divides each segment
into candidates without using the side information, and `render` makes the stems once the side
information (the "side") has chosen among the candidates.
"""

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
    """A separator raises Unsuitable to say that another separator should take the mixture.

    The message is a lower-case clause, such as "the mixture is not music", because it is joined
    into longer sentences.
    """


class Doubtful(Unsuitable):
    """A separator raises Doubtful if another separator is only the better guess.

    The separator is passed over, but may be tried later if strong side information fits the other
    separator's target badly.
    """


class Segment(NamedTuple):
    """A Segment holds the candidates for one span of the mixture, and the fit behind them.

    A segment is kept on disk until it is rendered, so everything in it must be picklable.
    """

    candidates: Candidates
    fit: Any  # anything else that the separator needs to render the segment


class Rendered(NamedTuple):
    """A Rendered holds the stems of one segment, and details of how they were made."""

    # Each stem is (samples, channels). The list holds the target, or in a blind separation all the
    # sources but the last. The last stem is the mixture minus these stems.
    stems: Sequence[Floats]
    factors: Mapping[str, Floats] = {}  # for --save-factors
    refinement: float = 0.0  # the share of the target that comes from contrastive NMF
    # This is the (K,) share of each of the first set's candidates in the target. It is None if the
    # target was made from the weights of the choice.
    shares: Floats | None = None
    warnings: Sequence[str] = ()
    # If nothing was separated, this says why, and the target is then the mixture.
    caveat: str | None = None


@dataclass(frozen=True)
class Separator:
    """A Separator divides a mixture into candidates, and renders the chosen ones as audio.

    A subclass declares its options as fields, and implements `propose` and `render`.
    """

    name: ClassVar[str]  # the name in the report and for --separator
    family: ClassVar[str | None] = None  # the name for --separator, if that differs from `name`
    follows_switches: ClassVar[bool] = True
    # If true, the separator refits the decoder itself while it renders.
    refits_decoder: ClassVar[bool] = False
    # If true, the mixture may replace the target when the side fits the mixture better.
    may_be_overruled: ClassVar[bool] = True

    sources: int | None = option(
        None,
        "Set the number of sources in the mixture. Give it if you know the number, or if the "
        "count in the report is wrong. By default the sources are counted where their directions "
        "differ. If they cannot be counted, as in mono, there is one for each stem or solo, or "
        "else two.  [default: auto]",
        int,
        within=(2, 8),
        may_be_auto=True,
    )
    seed: int = option(
        0,
        "Seed all random choices with this number. Change it to see how much the result depends "
        "on chance.",
        within=(0, None),
    )
    warnings: Sequence[str] = ()  # about what `suited_to` has found

    @property
    def known_sources(self) -> list[str]:
        """Return the names of the sources for which the user has given a stem or a solo."""
        return []

    @property
    def source_count(self) -> int:
        """Return the number of sources.

        If the user gave no number and the separator cannot count, the number is that of the known
        sources, and at least two.
        """
        return self.sources or max(2, len(self.known_sources))

    @property
    def source_names(self) -> list[str]:
        """Return the names of the sources.

        If some sources are known, all the others count as one source called "the rest".
        """
        if self.known_sources:
            return [*self.known_sources, "the rest"][: self.source_count]
        return [f"source_{number}" for number in range(1, self.source_count + 1)]

    @property
    def directions(self) -> dict[str, dict[str, list[float]]]:
        """Return the direction of each source by name, in the form that the report shows.

        The result is empty unless `suited_to` has found directions.
        """
        return {}

    def window(self, rate: int) -> tuple[int, int]:
        """Return the window length and hop length of the candidates' frames, in samples."""
        from neurosep.dsp.stft import fast_length

        n_fft = fast_length(WINDOW_SECONDS * rate)
        return n_fft, n_fft // 4

    def settings(self, rate: int | None) -> dict[str, Any]:
        """Return the values of the options by name, leaving out the input files.

        Some values depend on the sample rate, which is `rate` Hz if it is known.
        """
        declared = options_of(type(self))
        return {name: getattr(self, name) for name in declared if not declared[name].is_input}

    def suited_to(self, mixture: AudioStream, insist: bool, threads: int) -> Self:
        """Examine the mixture, and return this separator with whatever it has found out.

        Raise Unsuitable if another separator should take the mixture. `insist` is true if the user
        has asked for this separator by name.
        """
        return self

    def rivals(self, attended: int) -> list[Separator]:
        """Return other separators to try if the side information fits the target badly.

        `attended` is the index of the likeliest source. The caller must still call `suited_to` on
        each of them.
        """
        return []

    def is_rough(self, channels: int) -> bool:
        """Say whether the sources have such large errors that averaging with rivals helps."""
        return False

    def propose(
        self, mixture: AudioStream, spans: Sequence[Span], threads: int
    ) -> Iterator[Segment]:
        """Yield one segment of candidates for each span of the mixture, in order."""
        raise NotImplementedError

    def render(
        self, segment: Segment, audio: Floats, choice: Choice | None, threads: int
    ) -> Rendered:
        """Make the stems of a segment from its (samples, channels) audio.

        `choice` says which candidates are attended. If it is None, the stems are the sources of a
        blind separation.
        """
        raise NotImplementedError
