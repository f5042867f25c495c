"""The pictures that `--plot` draws. Importing this needs the extra `plot`."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

matplotlib.rcParams["text.parse_math"] = False  # a user's $ is text


def new_figure(width: float, height: float) -> Figure:
    """Without pyplot, so that no display is needed and no state is shared."""
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, format="png")
