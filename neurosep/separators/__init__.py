"""The separators. Each is a module here or in another package, as docs/architecture.md describes.

The command builds its flags from them, so they import NumPy only when they run.
"""

from functools import cache
from pkgutil import resolve_name

from neurosep.options import Option, options_of
from neurosep.plugins import plugins
from neurosep.separators.interface import Separator

# In the order in which they are asked.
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
    """Return ours and then other packages', which run if named or if their options are set."""
    ours = [resolve_name(f"{__name__}.{line}") for line in _TABLE]
    return ours + [plugin.kind for plugin in plugins("separators")]


@cache
def all_options() -> dict[str, Option]:
    """Of all the separators, by name. Those that share a name share the option."""
    found: dict[str, Option] = {}
    for kind in separator_classes():
        found |= options_of(kind)
    return found
