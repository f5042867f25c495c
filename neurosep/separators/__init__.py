"""List the separators, which divide a mixture into candidates for the attended source.

Each separator is a module here or in another package, as docs/architecture.md describes. The
command line builds its flags from the separators, so they import NumPy only when they run.
"""

from functools import cache
from pkgutil import resolve_name

from neurosep.options import Option, options_of
from neurosep.plugins import plugins
from neurosep.separators.interface import Separator

# The separators are tried in this order.
_TABLE = (
    "stems:Stems",
    "ensemble:Ensemble",
    "spatial:Spatial",
    "solos:Solos",
    "nmf:NMF",
    "paper:Paper",
)


@cache
def separator_classes() -> list[type[Separator]]:
    """Return the built-in separators, followed by those from other packages.

    A separator from another package runs only if the user names it or sets one of its options.
    """
    ours = [resolve_name(f"{__name__}.{line}") for line in _TABLE]
    return ours + [plugin.kind for plugin in plugins("separators")]


@cache
def all_options() -> dict[str, Option]:
    """Return the options of all the separators, by name.

    Separators that declare an option of the same name share that option.
    """
    found: dict[str, Option] = {}
    for kind in separator_classes():
        found |= options_of(kind)
    return found
