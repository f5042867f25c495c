"""Configure Sphinx to build the README, the manual and the API reference into one site."""

import re
from typing import Any

from neurosep import __version__

project = "neurosep"
release = __version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "site"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
default_role = "literal"
autodoc_typehints = "none"  # The docstrings give the types, with their shapes.
autodoc_member_order = "bysource"
napoleon_use_ivar = True
html_theme = "furo"
html_static_path = html_css_files = ["site.css"]
html_show_copyright = html_copy_source = False


def _add_contents(app: Any, name: str, source: list[str]) -> None:
    """Fill the sidebar from the README's table of pages, so the README stays plain Markdown."""
    if name == root_doc:
        pages = re.findall(r"^\| \[.*?\]\((.*?)\)", source[0], re.MULTILINE)
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *pages, "```"])


def setup(app: Any) -> None:
    """Let Sphinx call our one extension."""
    app.connect("source-read", _add_contents)
