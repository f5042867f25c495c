"""Draw the pictures for `--plot` and for reports. Importing this needs the extra `plot`."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

matplotlib.rcParams["text.parse_math"] = False  # A $ in a user's label must not start a formula.


def new_figure(width: float, height: float) -> Figure:
    """Return a figure of this size in inches.

    The figure is made without pyplot, so that no display is needed and no state is shared.
    """
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def save(figure: Figure, path: Path) -> None:
    """Save a figure as PNG, whatever suffix the path has."""
    figure.savefig(path, format="png")
