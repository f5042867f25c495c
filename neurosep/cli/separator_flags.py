"""The flags that the separators declare for themselves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from neurosep.cli import options
from neurosep.separators import all_options, auto, separator_classes
from neurosep.separators.options import Option, dashed


def flags(with_sounds: bool) -> options.Decorator:
    """Without sounds for `batch`, where they differ from row to row."""
    choice = click.option(
        "--separator",
        type=options.choice(*auto.choices()),
        help="[default: auto, among those that take the other flags]",
    )
    own = [
        click.option(dashed(option.flag), help=_help(name, option), **_parsing(option))
        for name, option in all_options().items()
        if with_sounds or option.kind is not Mapping
    ]
    return options.together(choice, *own)


def _parsing(option: Option) -> dict[str, Any]:
    if option.choices:
        return {"type": options.choice(*option.choices)}
    if option.may_be_auto:
        return {"type": options.CountOrAuto(*option.within), "metavar": "N|auto"}  # type: ignore[arg-type]
    by_kind: dict[type, dict[str, Any]] = {
        bool: {"is_flag": True},
        int: {"type": click.IntRange(*option.within), "metavar": "N"},  # type: ignore[arg-type]
        float: {"type": options.Number(*option.within), "metavar": "X"},
        str: {},
        Path: {"type": options.PATH, "metavar": "FILE"},
        Mapping: {"type": options.SOURCE, "multiple": True, "metavar": "FILE"},
    }
    return by_kind[option.kind]


def _help(name: str, option: Option) -> str:
    """With the default, and that of any separator which has another."""
    if option.is_input or option.kind is bool or "[default" in option.help:
        return option.help
    by_value: dict[Any, str] = {}
    for kind in separator_classes():
        if name in (settings := kind().settings(None)):
            by_value.setdefault(settings[name], kind.name)
    usual, *others = by_value
    defaults = [f"default: {_brief(usual)}", *(f"{by_value[x]}: {_brief(x)}" for x in others)]
    return f"{option.help}  [{'; '.join(defaults)}]"


def _brief(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
