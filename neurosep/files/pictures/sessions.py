"""Draw each live session over time, and compare the modes of steering."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from neurosep.files.pictures.journal import BLUE, GREY, HEIGHT, plain, titled
from neurosep.files.pictures.study import interval_lengths
from neurosep.study.comparisons import Comparison
from neurosep.study.measures import MEASURES
from neurosep.study.sessions import LiveRecord

_MODE_COLOURS = {"eeg": "#56B4E9", "off": "#dddddd", "cue": "#009E73", "sham": "#E69F00"}
_MOST_POINTS = 1000  # per line; an hour has 14,000 points, which is more than a page can show
_LABELLED_SHARE = 0.1  # A stretch under this share of the session has no room for a label.


def over_time(record: LiveRecord) -> Figure:
    """Draw a strip for the mode, and a panel of each source's probability and instructions."""
    count, duration = len(record.sources), record.periods[-1].stop
    figure = titled(1.15 + 0.55 * count, record.name)
    strip, *panels = figure.subplots(1 + count, sharex=True, height_ratios=[0.35] + [1] * count)
    for mode in dict.fromkeys(period.mode for period in record.periods):
        spans = _joined([(x.start, x.stop) for x in record.periods if x.mode == mode])
        strip.broken_barh(spans, (0, 1), color=_MODE_COLOURS.get(mode, GREY))
        for start, length in spans:
            if length > _LABELLED_SHARE * duration:
                strip.text(start + length / 2, 0.45, plain(mode), ha="center", va="center")
    strip.set_ylim(0, 1)
    strip.set_axis_off()
    moments = np.linspace(0, duration, _MOST_POINTS)
    lines = [(record.decoded, "decoded", "black", ":"), (record.applied, "applied", BLUE, "-")]
    for number, (axes, name) in enumerate(zip(panels, record.sources, strict=True)):
        told = _joined([(x.start, x.stop) for x in record.periods if x.instructed == number])
        axes.broken_barh(told, (0, 1), color="0.88", label="instructed")
        for (times, table), label, colour, dashes in lines:
            held = table[number, np.searchsorted(times, moments, side="right") - 1]
            axes.plot(moments, held, dashes, color=colour, linewidth=0.9, label=label)
        axes.set(xlim=(0, duration), ylim=(-0.05, 1.05), yticks=[0, 1])
        axes.set_ylabel(plain(name, 11), fontsize=7)
    panels[-1].set_xlabel("Time (s)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def by_mode(means: Sequence[Comparison]) -> Figure:
    """Draw one measure in each mode, with a line for each listener and the means next to them."""
    measure = MEASURES[means[0].question.measure]
    figure = titled(HEIGHT, None)
    axes = figure.subplots()
    lines: dict[str, list[tuple[int, float]]] = {}
    for place, comparison in enumerate(means):
        for unit in comparison.units:
            lines.setdefault(unit.unit, []).append((place, measure.scale * unit.value))
    for points in lines.values():
        axes.plot(*np.transpose(points), color=GREY, linewidth=0.6, marker="o", markersize=2)
    estimates = [each.mean for each in means]
    values = [measure.scale * estimate.value for estimate in estimates]
    lengths = interval_lengths(estimates, measure.scale)
    axes.errorbar(np.arange(len(means)) + 0.15, values, lengths, fmt="o", color=BLUE)
    axes.set_xticks(range(len(means)), [each.question.condition for each in means])
    axes.set(xlim=(-0.5, len(means) - 0.5), xlabel="Steering", ylabel=measure.axis)
    return figure


def _joined(spans: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Turn starts and stops into starts and lengths, and join the spans that touch."""
    starts, stops = ({span[end] for span in spans} for end in (0, 1))
    ends = zip(sorted(starts - stops), sorted(stops - starts), strict=True)
    return [(start, stop - start) for start, stop in ends]
