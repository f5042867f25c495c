"""Choose the figures of a study's report, and give each a file name and a caption."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from neurosep.files.pictures import responses, sessions
from neurosep.files.pictures import study as pictures
from neurosep.files.pictures.journal import Drawing
from neurosep.study.analysis import Results
from neurosep.study.closed_loop import ClosedLoop
from neurosep.study.comparisons import Comparison
from neurosep.study.contrasts import DETAILED_GROUPS
from neurosep.study.decoding import Decoding
from neurosep.study.measures import MEASURES
from neurosep.study.records import Design
from neurosep.study.responses import MeanResponse
from neurosep.study.separation import Separations

_MOST_DECODERS = 200  # A figure shows at most this many decoders.


class Plate(NamedTuple):
    """A Plate is one figure of the report, with a function that draws it."""

    name: str
    caption: str
    draw: Drawing

    @property
    def svg(self) -> str:
        """Return the path of the figure's SVG file, relative to the report's folder."""
        return f"figures/{self.name}.svg"

    @property
    def pdf(self) -> str:
        """Return the path of the figure's PDF file, relative to the report's folder."""
        return f"figures/{self.name}.pdf"


def plates(analysis: Results) -> dict[str, list[Plate]]:
    """Return the figures for each section of the page, without drawing them yet."""
    return {
        "closed_loop": list(_of_modes(analysis.closed_loop)) if analysis.closed_loop else [],
        "sessions": list(_of_sessions(analysis)),
        "separation": list(_of_separations(analysis.separations)) if analysis.separations else [],
        "decoding": list(_of_decoding(analysis.decoding)) if analysis.decoding else [],
        "decoders": list(_of_decoders(analysis)),
        "responses": list(_of_responses(analysis.responses)),
    }


def _of_modes(loop: ClosedLoop) -> Iterator[Plate]:
    for name in dict.fromkeys(each.question.measure for each in loop.means):
        means = [each for each in loop.means if each.question.measure == name]
        caption = f"{MEASURES[name].title}, in each mode of steering."
        yield Plate(f"live_{name}", caption, partial(sessions.by_mode, means))


def _of_sessions(analysis: Results) -> Iterator[Plate]:
    for number, record in enumerate(analysis.study.sessions, 1):
        caption = f"Each source's probability of being attended during the session {record.name}."
        yield Plate(f"session_{number}", caption, partial(sessions.over_time, record))


def _of_separations(jobs: Separations) -> Iterator[Plate]:
    for name in dict.fromkeys(each.question.measure for each in jobs.comparisons):
        found = [each for each in jobs.comparisons if each.question.measure == name]
        title = MEASURES[name].title
        for suffix, group, own in _by_group(found, jobs.design, each_too=name == jobs.primary):
            caption = (
                f"{title}, for {group}. The p-values are Holm-adjusted." if group else f"{title}."
            )
            yield Plate(name + suffix, caption, partial(pictures.paired, own, group))
        if name == jobs.primary:
            yield from _side_by_side(found, jobs.design)


def _of_decoding(decoded: Decoding) -> Iterator[Plate]:
    design = decoded.design
    for suffix, group, own in _by_group(decoded.accuracies, design, each_too=True):
        caption = "Accuracy against window length" + (f", for {group}." if group else ".")
        yield Plate(
            f"accuracy{suffix}", caption, partial(pictures.accuracy, own, design.noun, group)
        )
    caption = (
        "Correlation of the decoder's output with the attended sound, and with the rival sound "
        "that it is compared against."
    )
    yield Plate("correlation", caption, partial(pictures.paired, decoded.correlations[:1], None))
    if decoded.advantages:
        caption = (
            "How much better the decoder's output correlates with the attended sound than with "
            "its rival. The control is the advantage that following the mixture would give."
        )
        yield Plate("advantage", caption, partial(pictures.paired, decoded.advantages[:1], None))
    yield from _side_by_side(decoded.correlations, design)


def _of_responses(means: Sequence[MeanResponse]) -> Iterator[Plate]:
    for number, mean in enumerate(means, 1):
        suffix = f"_{number}" if len(means) > 1 else ""
        caption = (
            "Temporal response functions. The weights are for a change of one standard deviation "
            "in the envelope."
        )
        if mean.models > 1:
            caption += (
                f" The curves are means of {mean.models} models. Any bands are 95% intervals."
            )
        places = responses.electrode_places(mean)
        if not places:
            caption += (
                " There are no scalp maps, as the channels' names do not give their positions."
            )
        yield Plate(f"trf{suffix}", caption, partial(responses.time_courses, mean))
        if places:
            caption = (
                "Scalp maps of the temporal response functions, at the lags with the strongest "
                "response in the latency ranges of N1 and P2."
            )
            yield Plate(f"trf_maps{suffix}", caption, partial(responses.scalp_maps, mean, places))


def _of_decoders(analysis: Results) -> Iterator[Plate]:
    if scores := analysis.decoders[:_MOST_DECODERS]:
        caption = (
            "Each decoder's correlation on held-out data. Its chance level is the correlation "
            "that 95% of time-shifted controls stay below."
        )
        yield Plate("decoders", caption, partial(pictures.decoders, scores))
    if records := [each for each in analysis.study.decoders if each.pattern is not None]:
        caption = (
            "The strength of each decoder's forward pattern, which shows at which lags the EEG "
            "follows the sound."
        )
        yield Plate("patterns", caption, partial(pictures.patterns, records))


def _by_group(
    comparisons: Sequence[Comparison], design: Design, each_too: bool
) -> Iterator[tuple[str, str | None, list[Comparison]]]:
    """Yield a file name's suffix, a title and the comparisons, for all groups and then for each."""
    if overall := [each for each in comparisons if each.question.group is None]:
        yield "", None, overall
    if each_too and 1 < len(design.groups) <= DETAILED_GROUPS:
        for number, label in enumerate(design.groups, 1):
            if own := [each for each in comparisons if each.question.group == label]:
                slug = re.sub(r"[^A-Za-z0-9]+", "_", label)[:30]
                yield f"_{number}_{slug}".rstrip("_"), f"{design.by}: {label}", own


def _side_by_side(comparisons: Sequence[Comparison], design: Design) -> Iterator[Plate]:
    if of_groups := [each for each in comparisons if each.question.group is not None]:
        name = of_groups[0].question.measure
        caption = f"{MEASURES[name].title} by {design.by}. Any bars are 95% intervals."
        yield Plate(f"{name}_by_group", caption, partial(pictures.differences, of_groups))
