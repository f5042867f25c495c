"""Draw the figures that show a study's scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from neurosep.files.pictures.journal import BLUE, GREY, HEIGHT, VERMILION, plain, titled
from neurosep.study.analysis import pattern_strength
from neurosep.study.comparisons import Comparison
from neurosep.study.decoding import DecoderScore, pooled_chance, unit_chance
from neurosep.study.measures import MEASURES, p_text
from neurosep.study.records import DecoderRecord
from neurosep.study.statistics import Estimate

_ROW = 0.17  # inches
_MOST_UNITS = 100  # More lines would hide the means, and make the file large.
_FILLED: dict[str, Any] = {"color": BLUE, "marker": "o"}
_HOLLOW: dict[str, Any] = {"color": VERMILION, "marker": "s", "markerfacecolor": "white"}


def paired(comparisons: Sequence[Comparison], title: str | None) -> Figure:
    """Draw one measure against its controls, with a panel for each control.

    Each unit of analysis, such as a listener, has a line, and the means stand next to the lines.
    """
    measure = MEASURES[comparisons[0].question.measure]
    figure = titled(HEIGHT, title)
    panels = figure.subplots(1, len(comparisons), sharey=True, squeeze=False)[0]
    panels[0].set_ylabel(measure.axis)
    for axes, comparison in zip(panels, comparisons, strict=True):
        question = comparison.question
        names = [question.condition]
        means = [(comparison.mean, _FILLED)]
        if question.control and comparison.control:
            names.append(
                plain(question.control).replace("-", "-\n" if len(comparisons) > 2 else "-")
            )
            means.append((comparison.control, _HOLLOW))
        if len(comparison.units) <= _MOST_UNITS:
            pairs = measure.scale * np.array([(u.value, u.control) for u in comparison.units])
            lines = pairs.T[: len(names)]
            axes.plot(lines, color=GREY, linewidth=0.6, marker="o", markersize=2)
        for x, (mean, style) in zip((-0.2, 1.2), means, strict=False):
            axes.errorbar(
                x, measure.scale * mean.value, interval_lengths([mean], measure.scale), **style
            )
        axes.set_xticks(range(len(names)), names)
        axes.set_xlim(-0.5, len(names) - 0.5)
        if comparison.p_value is not None:
            p = p_text(comparison.p_holm or comparison.p_value)
            axes.set_title(f"p {p}" if "<" in p else f"p = {p}")
        if measure.unit == "%":
            axes.set_ylim(-4, 104)
    return figure


def differences(comparisons: Sequence[Comparison]) -> Figure:
    """Draw a measure minus each control, or else the measure itself, with a row for each group."""
    measure = MEASURES[comparisons[0].question.measure]
    groups = list(dict.fromkeys(str(each.question.group) for each in comparisons))
    controls = list(dict.fromkeys(each.question.control for each in comparisons))
    figure = titled(1.1 + _ROW * len(groups) * len(controls), None)
    axes = figure.subplots()
    styles = [_FILLED, _HOLLOW, {"color": "black", "marker": "^"}]
    for number, control in enumerate(controls):
        own = [each for each in comparisons if each.question.control == control]
        estimates = [each.difference or each.mean for each in own]
        offset = 0.3 * (number - (len(controls) - 1) / 2)
        axes.errorbar(
            [measure.scale * estimate.value for estimate in estimates],
            [groups.index(str(each.question.group)) + offset for each in own],
            xerr=interval_lengths(estimates, measure.scale),
            linestyle="none",
            label=own[0].question.condition + (f" − {plain(control)}" if control else ""),
            **styles[number % len(styles)],
        )
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_xlabel(measure.axis)
    _name_rows(axes, groups)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def accuracy(comparisons: Sequence[Comparison], noun: str, title: str | None) -> Figure:
    """Draw one group's accuracy against the window length, with the chance levels.

    `noun` names the unit of analysis, such as "listener".
    """
    figure = titled(HEIGHT + 0.35, title)
    axes = figure.subplots()
    windows = [float(each.question.window or 0) for each in comparisons]
    curves: dict[str, list[tuple[float, float]]] = {}
    for seconds, comparison in zip(windows, comparisons, strict=True):
        for unit in comparison.units:
            curves.setdefault(unit.unit, []).append((seconds, 100 * unit.value))
    for number, points in enumerate(curves.values() if len(curves) <= _MOST_UNITS else []):
        label = None if number else f"each {plain(noun)}"
        style: dict[str, Any] = {"linewidth": 0.6, "marker": "o", "markersize": 1.5}
        axes.plot(*np.transpose(points), color=GREY, label=label, **style)
    of_one = [100 * np.median(list(map(unit_chance, each.units))) for each in comparisons]
    axes.plot(windows, of_one, "--_", color=VERMILION, label=f"chance, one {plain(noun)}")
    of_all = [100 * pooled_chance(each) for each in comparisons]
    axes.plot(windows, of_all, ":_", color="black", label="chance, all together")
    means = [each.mean for each in comparisons]
    values = [100 * mean.value for mean in means]
    axes.errorbar(windows, values, interval_lengths(means, 100), label="mean", zorder=3, **_FILLED)
    guessing = 100 * min(unit.control for each in comparisons for unit in each.units)
    axes.set_xscale("log")
    axes.set_xticks(windows, [f"{seconds:g}" for seconds in windows])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(min(guessing, axes.get_ylim()[0]), 102)
    axes.set(xlabel="Window (s)", ylabel=MEASURES["accuracy"].axis)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def decoders(scores: Sequence[DecoderScore]) -> Figure:
    """Draw each decoder's held-out correlation and its chance level in a row of its own."""
    figure = titled(0.9 + _ROW * len(scores), None)
    axes = figure.subplots()
    rows = range(len(scores))
    correlations = [score.correlation for score in scores]
    axes.plot(correlations, rows, linestyle="none", label="held out", **_FILLED)
    chances = [score.chance for score in scores]
    axes.plot(chances, rows, "|", color=VERMILION, markersize=8, label="chance (95%)")
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_xlabel("Correlation with the attended sound")
    _name_rows(axes, [score.name for score in scores])
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def patterns(records: Sequence[DecoderRecord]) -> Figure:
    """Draw the strength of each decoder's forward pattern against the lag."""
    figure = titled(HEIGHT, None)
    axes = figure.subplots()
    color = BLUE if len(records) == 1 else GREY
    for decoder in records:
        axes.plot(decoder.lags_ms, pattern_strength(decoder), color=color, linewidth=0.8)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_ylim(0)
    axes.set(xlabel="EEG after the sound (ms)", ylabel="Pattern, SD over channels (a.u.)")
    return figure


def interval_lengths(estimates: Sequence[Estimate], scale: float) -> np.ndarray:
    """Return how far each interval reaches below and above its mean, as (2, estimates)."""
    ends = np.array([(each.low, each.high) for each in estimates], float).T
    return scale * np.abs(ends - [each.value for each in estimates])


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), list(map(plain, names)))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="y", color="0.9", linewidth=0.5)
    axes.set_axisbelow(True)
