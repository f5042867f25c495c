"""How cross-validation chose a decoder's setting, and the decoder's forward pattern."""

from pathlib import Path

from neurosep.decoders.interface import Search
from neurosep.files.pictures import new_figure, save
from neurosep.files.results.decoders import SavedDecoder


def draw(path: Path, decoder: SavedDecoder, search: Search | None) -> None:
    """A panel stays empty if the kind of decoder has no search, or no pattern."""
    figure = new_figure(11, 4.5)
    left, right = figure.subplots(1, 2)
    left.axhline(decoder.report["chance"], color="grey", linestyle="--", label="chance (95%)")
    left.set(ylabel="held-out r", title="cross-validation")
    if search:
        for label, curve in search.curves.items():
            left.semilogx(*zip(*sorted(zip(*curve, strict=True)), strict=True), "o-", label=label)
        left.axvline(search.chosen, color="grey", linewidth=0.5)
        left.set(xlabel=search.setting)
        left.xaxis.set_major_formatter("{x:g}")  # the usual one writes formulas
    left.legend()
    if decoder.pattern is not None:
        lags = decoder.model.lags_ms
        right.plot(lags, decoder.pattern, color="grey", linewidth=0.4)
        right.plot(lags, decoder.pattern.std(axis=1), "C3", label="spread over channels")
        right.legend()
    right.set(xlabel="ms of EEG after the sound", title="forward pattern, a line for each channel")
    save(figure, path)
