"""Draw a separation's spectrograms, its side information, and the attention over time."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Floats, standardised
from neurosep.attention.side import Side
from neurosep.attention.summary import AttentionSummary
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.streaming import mono_magnitudes
from neurosep.files.pictures import new_figure, save

_ANALYSIS = Analysis(rate=16_000, n_fft=2048, hop_length=320)
_COLUMNS, _RANGE_DB = 1000, 60


def draw(
    path: Path, sounds: dict[str, AudioStream], side: Side | None, found: AttentionSummary | None
) -> None:
    """Save a PNG with a spectrogram of each sound, which must include the "mixture".

    If there is side information and a summary of attention, two more panels show those.
    """
    heights = [3] * len(sounds) + ([2, 2] if found else [])
    figure = new_figure(10, 0.55 * sum(heights) + 0.5)
    axes = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    levels = {name: _levels(sound) for name, sound in sounds.items()}
    top, duration = levels["mixture"].max(), sounds["mixture"].duration
    for ax, (name, level) in zip(axes, levels.items(), strict=False):
        times = np.linspace(0, duration, level.shape[1])
        style = {"vmin": top - _RANGE_DB, "vmax": top, "cmap": "magma"}
        ax.pcolormesh(times, _ANALYSIS.frequencies[1:], level[1:], **style)
        ax.set(yscale="log", ylim=(60, 8000), ylabel="Hz")
        ax.set_yticks([100, 1000, 5000], ["100", "1k", "5k"])
        ax.set_title(name, loc="left", fontsize="medium")
    if side and found:
        _draw_side(axes[-2], side._replace(timing=found.timing), levels["target"], duration)
        _draw_attention(axes[-1], found)
    axes[-1].set(xlabel="seconds", xlim=(0, duration))
    save(figure, path)


def _levels(sound: AudioStream) -> Floats:
    """Return (bands, columns) levels in dB, with frames pooled to bound the number of columns."""
    frames = sound.duration * _ANALYSIS.frame_rate
    width, done = max(1, int(frames / _COLUMNS)), 0
    sums = np.zeros((int(frames / width) + 2, len(_ANALYSIS.widths)))
    for part in mono_magnitudes(sound, _ANALYSIS):
        np.add.at(sums, (done + np.arange(part.shape[1])) // width, _ANALYSIS.pooled(part).T)
        done += part.shape[1]
    return 20 * np.log10(sums[: -(-done // width)].T / _ANALYSIS.widths[:, None] + 1e-20)


def _draw_side(ax: Axes, side: Side, target_levels: Floats, duration: float) -> None:
    envelope = _ANALYSIS.widths @ 10 ** (target_levels / 20)
    times = np.linspace(0, duration, len(envelope))
    mean_row = standardised(side.at(times)).mean(axis=0)
    for label, trace, colour in [("target", envelope, "C1"), ("side information", mean_row, "C0")]:
        ax.plot(times, standardised(uniform_filter1d(trace, 5)), colour, linewidth=1, label=label)
    ax.set_title(
        "side information and the target's envelope",
        loc="left",
        fontsize="medium",
    )
    ax.set_ylabel("z")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2, frameon=False)


def _draw_attention(ax: Axes, found: AttentionSummary) -> None:
    edges = np.arange(len(found.times) + 1)
    for number, (name, probabilities) in enumerate(found.by_second.items(), 2):
        label = " " + name  # A legend would hide a label that starts with an underscore.
        ax.stairs(probabilities, edges, baseline=None, color=f"C{number}", lw=1.5, label=label)
    for switch in found.switches:
        ax.axvline(switch, color="grey", linestyle="--")
    title = f"attention (confidence {found.confidence:.2f}, p = {found.p_value:.3f})"
    ax.set_title(title, loc="left", fontsize="medium")
    ax.set(ylabel="probability", ylim=(-0.05, 1.05))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 0.95), ncols=4, frameon=False)
