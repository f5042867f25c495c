"""The separators. Each is a module here, as docs/architecture.md describes, and never sees a side.

The command builds its flags from them, so they import NumPy only when they run.
"""

from functools import cache
from pkgutil import resolve_name

from neurosep.separators.interface import Separator
from neurosep.separators.options import Option, options_of

# In the order in which they are asked.
_TABLE = (
    "stems:Stems",
    "spatial:Spatial",
    "solos:Solos",
    "nmf:NMF",
    "paper:Paper",
)


@cache
def separator_classes() -> list[type[Separator]]:
    return [resolve_name(f"{__name__}.{line}") for line in _TABLE]


@cache
def all_options() -> dict[str, Option]:
    """Of all the separators, by name. Those that share a name share the option."""
    found: dict[str, Option] = {}
    for kind in separator_classes():
        found |= options_of(kind)
    return found
