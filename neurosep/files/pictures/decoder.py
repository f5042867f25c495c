"""Draw a decoder's cross-validation, its forward pattern and its learning curve."""

from pathlib import Path

from neurosep.decoders.interface import Search
from neurosep.files.pictures import new_figure, save
from neurosep.files.results.decoders import SavedDecoder
from neurosep.files.results.reports import Report


def draw(path: Path, decoder: SavedDecoder, search: Search | None) -> None:
    """Save a PNG of the cross-validation that chose a setting, and of the forward pattern.

    A panel stays empty if this kind of decoder has no setting to search for, or has no pattern.
    """
    figure = new_figure(11, 4.5)
    left, right = figure.subplots(1, 2)
    left.set(title="cross-validation (a near tie goes to the usual setting)")
    if search and search.score:  # The report's chance level is on another scale.
        left.set(ylabel=search.score)
    else:
        left.axhline(decoder.report["chance"], color="grey", linestyle="--", label="chance (95%)")
        left.set(ylabel="held-out r")
    if search:
        for label, curve in search.curves.items():
            left.semilogx(*zip(*sorted(zip(*curve, strict=True)), strict=True), "o-", label=label)
        left.axvline(search.chosen, color="grey", linewidth=0.5)
        left.set(xlabel=search.setting)
        left.xaxis.set_major_formatter("{x:g}")  # The default writes mathtext, which is off.
    left.legend()
    if decoder.pattern is not None:
        lags = decoder.model.lags_ms
        right.plot(lags, decoder.pattern, color="grey", linewidth=0.4)
        right.plot(lags, decoder.pattern.std(axis=1), "C3", label="spread over channels")
        right.legend()
    right.set(xlabel="ms of EEG after the sound", title="forward pattern, a line for each channel")
    save(figure, path)


def draw_curve(path: Path, points: list[Report]) -> None:
    """Save a PNG of accuracy against minutes of training, with a line for each window length."""
    figure = new_figure(6, 4.5)
    axes = figure.subplots()
    for seconds in dict.fromkeys(point["window"] for point in points):
        own = [(x["minutes"], 100 * x["accuracy"]) for x in points if x["window"] == seconds]
        axes.semilogx(*zip(*own, strict=True), "o-", label=f"decisions in {seconds:g} s")
    minutes = sorted({point["minutes"] for point in points})
    axes.set_xticks(minutes, [f"{each:.3g}" for each in minutes])
    axes.minorticks_off()
    axes.set(xlabel="minutes of EEG trained on", ylabel="held-out accuracy (%)")
    if points:
        axes.legend()
    save(figure, path)
