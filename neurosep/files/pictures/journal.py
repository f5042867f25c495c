"""Give a study's figures a common style, each as wide as one column of a journal.

The colours are Okabe and Ito's. Colour never carries a meaning alone, as shapes, fills and dashes
show the same distinctions.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from neurosep.files.pictures import new_figure

_WIDTH, HEIGHT = 85 / 25.4, 2.5  # inches
_LABEL_LENGTH = 24
BLUE, VERMILION, GREY = "#0072B2", "#D55E00", "#9a9a9a"
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.fonttype": "none",  # The text stays editable.
    "svg.hashsalt": "neurosep",
}

Drawing = Callable[[], Figure]


def save(draw: Drawing, svg: Path, pdf: Path) -> None:
    """Draw a figure in the journal style, and save it as SVG and PDF without a date."""
    with _journal_style():
        figure = draw()
        figure.savefig(svg, format="svg", metadata={"Date": None})
        figure.set_layout_engine("none")  # The layout is slow, so it is not done a second time.
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})


@contextmanager
def _journal_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def titled(height: float, title: str | None) -> Figure:
    """Return an empty figure, one column wide and `height` inches high, with any title."""
    figure = new_figure(_WIDTH, height)
    if title:
        figure.suptitle(plain(title, 2 * _LABEL_LENGTH), fontsize=8, fontweight="bold")
    return figure


def plain(text: str, most: int = _LABEL_LENGTH) -> str:
    """Shorten a user's label to one line, and remove the characters that XML forbids."""
    text = re.sub(r"[\s\0-\x1f\ufffe\uffff]+", " ", text)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
