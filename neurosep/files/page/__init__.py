"""Write a study's report as one HTML page, with its figures and sounds embedded."""

import re
from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from neurosep.study.decoding import pooled_chance, unit_chance
from neurosep.study.measures import MEASURES, p_text


def write_page(path: Path, **contents: Any) -> None:
    """Fill the template report.html with `contents`, and write the page to `path`."""
    environment = Environment(
        loader=PackageLoader(__name__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda data: b64encode(data).decode(), "p": p_text}
    environment.filters |= {"pooled_chance": pooled_chance, "unit_chance": unit_chance}
    environment.filters["reworded"] = _reworded
    page = environment.get_template("report.html").render(measures=MEASURES, **contents)
    path.write_text(page, encoding="utf-8", errors="replace")


def _reworded(message: str) -> str:
    """Replace "side information" and "side" in a message with "decoded envelope".

    The page's readers would take a side to mean left or right. Flags and files keep their names.
    """
    message = message.replace("Side information", "The side")
    pattern = r"(?<![\w/.-])side(?: information)?(?=s?\b(?![./_-]\w))"
    return re.sub(pattern, "decoded envelope", message)
