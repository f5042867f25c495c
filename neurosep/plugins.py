"""Load the separators and decoders that other packages add through entry points."""

import warnings
from functools import cache
from importlib.metadata import entry_points
from typing import Any, NamedTuple


class Plugin(NamedTuple):
    """A Plugin is a class from another package, together with that package's name."""

    kind: Any  # a subclass of Separator or of Method
    package: str


@cache
def plugins(group: str) -> list[Plugin]:
    """Load the entry points of `neurosep.<group>`. One that is broken must not stop the others."""
    found = []
    for point in sorted(entry_points(group=f"neurosep.{group}"), key=lambda point: point.name):
        package = point.dist.name if point.dist else point.module
        try:
            found.append(Plugin(point.load(), package))
        except Exception as error:
            message = f"{point.name} from {package} cannot be loaded ({error})."
            warnings.warn(f"{message} Repair or uninstall that package.", stacklevel=1)
    return found
