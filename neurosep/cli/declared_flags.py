"""The flags that the separators and the decoders declare for themselves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from neurosep import decoders
from neurosep.cli import options
from neurosep.options import Option, dashed
from neurosep.separators import all_options, auto, separator_classes


def of_separators(with_sounds: bool) -> options.Decorator:
    """Add the separators' flags. `batch` omits those for sounds, which differ from row to row."""
    choice = click.option(
        "--separator",
        type=options.choice(*auto.choices()),
        help="[default: auto, among those that take the other flags]",
    )
    defaults = {kind.name: kind().settings(None) for kind in separator_classes()}
    declared = [x for x in all_options().values() if with_sounds or x.kind is not Mapping]
    return options.together(choice, *(_flag(option, defaults) for option in declared))


def of_decoders() -> options.Decorator:
    choice = click.option(
        "--method",
        type=options.choice(*decoders.methods()),
        help=f"Choose the kind of decoder.  [default: {decoders.DEFAULT}]",
    )
    defaults = {name: each.kind().settings() for name, each in decoders.methods().items()}
    declared = [option for option in decoders.all_options().values() if option.has_flag]
    return options.together(choice, *(_flag(option, defaults) for option in declared))


def _flag(option: Option, defaults: dict[str, dict[str, Any]]) -> options.Decorator:
    """`defaults` are the settings of each separator or decoder, by its name."""
    return click.option(dashed(option.flag), help=_help(option, defaults), **_parsing(option))


def _parsing(option: Option) -> dict[str, Any]:
    if option.choices:
        return {"type": options.choice(*option.choices)}
    if option.may_be_auto:
        return {"type": options.CountOrAuto(*option.within), "metavar": "N|auto"}  # type: ignore[arg-type]
    number = options.Number(*option.within, min_open=option.is_positive)
    by_kind: dict[type, dict[str, Any]] = {
        bool: {"is_flag": True, "default": None},
        tuple: {
            "type": options.Numbers(number, option.count),
            "metavar": option.metavar,
        },
        int: {"type": click.IntRange(*option.within), "metavar": "N"},  # type: ignore[arg-type]
        float: {"type": number, "metavar": "X"},
        str: {},
        Path: {"type": options.PATH, "metavar": "FILE"},
        Mapping: {"type": options.SOURCE, "multiple": True, "metavar": "FILE"},
    }
    return by_kind[option.kind]


def _help(option: Option, defaults: dict[str, dict[str, Any]]) -> str:
    """Return the help with the usual default, and with any other that a module has."""
    if option.is_input or option.kind is bool or "[default" in option.help:
        return option.help
    by_value: dict[Any, str] = {}
    for name, settings in defaults.items():
        if option.name in settings:
            by_value.setdefault(settings[option.name], name)
    usual, *others = by_value
    shown = [f"default: {_brief(usual)}", *(f"{by_value[x]}: {_brief(x)}" for x in others)]
    return f"{option.help}  [{'; '.join(shown)}]"


def _brief(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_brief, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
