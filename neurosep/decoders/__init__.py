"""List the kinds of decoder, which estimate the attended sound from EEG.

Each kind is a module here or in another package, as docs/architecture.md describes. The command
line builds its flags from the decoders, so they import NumPy only when they run.
"""

from collections.abc import Mapping
from typing import Any

from neurosep.decoders.cca import Cca
from neurosep.decoders.interface import Method
from neurosep.decoders.ridge import Ridge
from neurosep.errors import InputError, Parameter
from neurosep.options import Option, options_of
from neurosep.plugins import Plugin, plugins

DEFAULT = Cca.name


def methods() -> dict[str, Plugin]:
    """Return each kind of decoder and the package that it comes from, by name."""
    ours = {kind.name: Plugin(kind, "neurosep") for kind in [Cca, Ridge]}
    return ours | {x.kind.name: x for x in plugins("decoders") if x.kind.name not in ours}


def all_options() -> dict[str, Option]:
    """Return the options of all the decoders, by name.

    Decoders that declare an option of the same name share that option.
    """
    kinds = (each.kind for each in methods().values())
    return {name: option for kind in kinds for name, option in options_of(kind).items()}


def set_up(name: str, given: Mapping[str, Any]) -> Method:
    """Return the decoder of this name with the given options, after checking them."""
    if name not in methods():
        raise InputError(
            "The option ",
            Parameter("method"),
            f" must be one of {', '.join(methods())}, not {name!r}.",
        )
    kind = methods()[name].kind
    declared, options = options_of(kind), {}
    for key, value in given.items():
        if key not in declared and value is not None:
            raise InputError(
                "The option ",
                Parameter(key),
                " does not go with ",
                Parameter("method", name),
                ". Leave it out, or choose another method.",
            )
        if value is not None:
            options[key] = declared[key].checked(value)
    method: Method = kind(**options)
    method.check()
    return method
