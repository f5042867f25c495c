"""Draw temporal response functions, as time courses and as scalp maps."""

from importlib.util import find_spec

import numpy as np
from matplotlib.figure import Figure

from neurosep.files.pictures.journal import BLUE, HEIGHT, VERMILION, plain, titled
from neurosep.files.recordings.electrodes import site_key
from neurosep.study.responses import ROLES, MeanResponse

# These caps only number their electrodes, so one is used only if nearly all names match its own.
_NUMBERED_CAPS = ("biosemi128", "biosemi160", "biosemi256", "GSN-HydroCel-128", "GSN-HydroCel-256")
_LEAST_FOR_A_MAP = 4  # Fewer electrodes cannot show a topography.
_LINES = ((BLUE, "-"), (VERMILION, "--"))


def time_courses(response: MeanResponse) -> Figure:
    """Draw the responses against the lag, in two panels.

    The upper panel shows one channel's response to the attended sound and to any ignored sound. The
    lower panel shows every channel's response to the attended sound.
    """
    figure = titled(1.5 * HEIGHT, response.title)
    one, every = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    lags = response.record.lags_ms
    for role, course, (color, dashes) in zip(ROLES, response.courses, _LINES, strict=False):
        value, low, high, _ = np.array(course, float).T
        one.fill_between(lags, low, high, color=color, alpha=0.2, linewidth=0)
        one.plot(lags, value, dashes, color=color, label=role)
    one.set_title(f"Channel {plain(response.record.channels[response.channel])}")
    one.legend()
    every.plot(lags, response.weights[0].T, color=BLUE, linewidth=0.4)
    every.set(title="All channels, attended", xlabel="EEG after the sound (ms)")
    for axes in (one, every):
        axes.axhline(0, color="black", linewidth=0.6)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.margins(x=0)
    figure.supylabel(f"Weight ({response.unit})", fontsize=8)
    return figure


def scalp_maps(response: MeanResponse, places: dict[int, np.ndarray]) -> Figure:
    """Draw scalp maps on one scale, with a column for each peak.

    The first row is for the attended sound, and any second row is for the ignored sound.
    """
    import mne

    info = mne.create_info(list(map(str, places)), 1, "eeg")
    positions = {str(channel): place for channel, place in places.items()}
    info.set_montage(mne.channels.make_dig_montage(positions, coord_frame="head"), verbose="error")
    values = response.weights[:, list(places)][..., response.peaks]
    limit = float(np.abs(values).max()) or 1.0
    figure = titled(0.3 + 1.2 * len(values), response.title)
    panels = figure.subplots(len(values), len(response.peaks), squeeze=False)
    for role, row, by_peak in zip(ROLES, panels, values.mT, strict=False):
        row[0].set_ylabel(role)
        for axes, peak, on_scalp in zip(row, response.peaks, by_peak, strict=True):
            image, _ = mne.viz.plot_topomap(
                on_scalp, info, axes=axes, vlim=(-limit, limit), cmap="RdBu_r", show=False
            )
            if role == ROLES[0]:
                axes.set_title(f"{response.record.lags_ms[peak]:.0f} ms")
    figure.colorbar(image, ax=panels, shrink=0.7, label=f"Weight ({response.unit})")
    return figure


def electrode_places(response: MeanResponse) -> dict[int, np.ndarray]:
    """Return each electrode's position in metres on a standard head, by the channel's index.

    The result is empty if MNE is not installed, or if too few of the names are recognised.
    """
    if find_spec("mne") is None:
        return {}
    import mne

    keys = list(map(site_key, response.record.channels))
    has_weights = np.isfinite(response.weights.sum(axis=(0, 2)))
    for cap in [*_NUMBERED_CAPS, "colin27_1005"]:
        with mne.use_log_level("error"):
            montage = mne.channels.transform_to_head(mne.channels.make_standard_montage(cap))
        known = {site_key(name): at for name, at in montage.get_positions()["ch_pos"].items()}
        if (
            cap in _NUMBERED_CAPS
            and not 0.9 * len(known) <= len(known.keys() & keys) >= len(keys) - 8
        ):
            continue
        channels = {key: n for n, key in enumerate(keys) if key in known and has_weights[n]}
        if len(channels) >= max(_LEAST_FOR_A_MAP, len(keys) / 2):
            return {channel: known[key] for key, channel in channels.items()}
    return {}
