"""Make flags of the options that the separators and the decoders declare for themselves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cloup import option_group

from neurosep import decoders
from neurosep.cli import options, values
from neurosep.options import Option, dashed, options_of
from neurosep.separators import all_options, auto, separator_classes
from neurosep.separators.interface import Separator


def of_separators(with_sounds: bool) -> options.Decorator:
    """Add the separators' flags. `batch` omits those for sounds, which differ from row to row."""
    choice = options.flag(
        "--separator",
        type=values.choice(*auto.choices()),
        help="Choose the method, if the automatic choice is wrong. spatial separates talkers by "
        "their directions, ensemble separates instruments by their stereo positions, nmf separates "
        "music by its notes, and stems chooses among the files given as --stem.  [default: auto]",
    )
    defaults = {kind.name: kind().settings(None) for kind in separator_classes()}
    common: list[options.Decorator] = []
    tuning: list[options.Decorator] = []
    for option in all_options().values():
        if with_sounds or option.kind is not Mapping:
            is_common = option.is_input or option.name in options_of(Separator)
            (common if is_common else tuning).append(_flag(option, defaults))
    return options.together(
        option_group("Separator", choice, *common),
        option_group("Settings of particular separators (rarely needed)", *tuning),
    )


def of_decoders() -> options.Decorator:
    """Add the flag that chooses the kind of decoder, and the flags of each kind."""
    choice = options.flag(
        "--method",
        type=values.choice(*decoders.methods()),
        help="Choose the kind of decoder. cca, canonical correlation analysis, is usually the more "
        "accurate. ridge is the classic backward model, which reconstructs the envelope by ridge "
        f"regression.  [default: {decoders.DEFAULT}]",
    )
    defaults = {name: each.kind().settings() for name, each in decoders.methods().items()}
    declared = [option for option in decoders.all_options().values() if option.has_flag]
    return options.together(choice, *(_flag(option, defaults) for option in declared))


def _flag(option: Option, defaults: dict[str, dict[str, Any]]) -> options.Decorator:
    """Make one flag. `defaults` are the settings of each separator or decoder, by its name."""
    return options.flag(dashed(option.flag), help=_help(option, defaults), **_parsing(option))


def _parsing(option: Option) -> dict[str, Any]:
    if option.choices:
        return {"type": values.choice(*option.choices)}
    if option.may_be_auto:
        return {"type": values.CountOrAuto(*option.within), "metavar": "N|auto"}  # type: ignore[arg-type]
    number = values.Number(*option.within, min_open=option.is_positive)
    by_kind: dict[type, dict[str, Any]] = {
        bool: {"is_flag": True, "default": None},
        tuple: {
            "type": values.Numbers(number, option.count),
            "metavar": option.metavar,
        },
        int: {"type": values.WholeNumber(*option.within), "metavar": "N"},  # type: ignore[arg-type]
        float: {"type": number, "metavar": "X"},
        str: {},
        Path: {"type": values.PATH, "metavar": "FILE"},
        Mapping: {"type": values.SOURCE, "multiple": True, "metavar": "FILE"},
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
    shown = [
        f"default: {_brief(usual)}",
        *(f"with --method {by_value[x]}: {_brief(x)}" for x in others),
    ]
    return f"{option.help}  [{'; '.join(shown)}]"


def _brief(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_brief, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
