"""Which separator runs. The options narrow the table down, and then the mixture decides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from neurosep.errors import InputError, Message, Parameter
from neurosep.options import options_of
from neurosep.separators import all_options, separator_classes
from neurosep.separators.interface import Doubtful, Separator, Unsuitable

if TYPE_CHECKING:
    from neurosep.dsp.segments import AudioStream
    from neurosep.dsp.spectrogram import Dictionary

AUTO = "auto"

Given = Mapping[str, Any]  # the options and inputs that the user has set, by name


class Route(NamedTuple):
    separator: Separator
    reason: str | None  # why the one before it did not take the mixture
    warnings: list[str]
    passed_over: Sequence[Separator] = ()  # those that the audio spoke against, but not clearly


def choices() -> list[str]:
    """What --separator takes."""
    return [AUTO, *dict.fromkeys(map(_family, separator_classes()))]


def eligible(asked: str, given: Given, rate: int | None = None) -> list[type[Separator]]:
    """Those that have all they need, and take all that is given. Any that is asked for is first."""
    if asked not in choices():
        raise InputError(
            Parameter("separator"), f" is one of {', '.join(choices())}, not {asked!r}"
        )
    for name, value in given.items():
        if name in all_options():
            all_options()[name].checked(value)
    changed = without_defaults(given, rate)
    ready = [kind for kind in separator_classes() if _needs(kind) <= changed.keys()]
    wanted = [kind for kind in ready if asked in (AUTO, _family(kind))]
    if not wanted:
        needs = next(_needs(kind) for kind in separator_classes() if _family(kind) == asked)
        raise InputError(Parameter("separator", asked), " needs ", _listed(_parameters(needs)))

    narrowed_by = [] if asked == AUTO else [Parameter("separator", asked)]
    for name, value in changed.items():
        takers = [kind for kind in wanted if name in options_of(kind)]
        if not takers:
            raise InputError(_conflict(name, value, narrowed_by))
        if takers != wanted:
            narrowed_by.append(_as_typed(name, value))
        wanted = takers
    others = [kind for kind in ready if changed.keys() <= options_of(kind).keys()]
    return list(dict.fromkeys(wanted + others))


def without_defaults(given: Given, rate: int | None = None) -> dict[str, Any]:
    """A default that is spelt out counts for nothing. Of several, it is the table's first."""
    defaults: dict[str, Any] = {}
    for kind in reversed(separator_classes()):
        defaults |= kind().settings(rate)
    names = [name for name in all_options() if name in given]
    return {name: given[name] for name in names if given[name] != defaults.get(name)}


def set_up(asked: str, given: Given, rate: int) -> list[Separator]:
    """The eligible separators, each with as much of what is given as it has fields for."""
    separators = []
    for kind in eligible(asked, given, rate):
        own = {field.name: given[field.name] for field in fields(kind) if field.name in given}
        separator = kind(**own)
        known = len(separator.known_sources)
        if separator.sources and known > separator.sources:
            raise InputError(
                f"{known} sources are given, but ", Parameter("sources"), f" is {separator.sources}"
            )
        separators.append(separator)
    return separators


def with_dictionary(separators: list[Separator], dictionary: Dictionary | None) -> list[Separator]:
    """Give the dictionary of a decoder of activations to those separators that can use it."""
    given: dict[str, Any] = {"dictionary": dictionary}
    return [replace(x, **given) if hasattr(x, "dictionary") else x for x in separators]


def route(separators: Sequence[Separator], asked: str, mixture: AudioStream, threads: int) -> Route:
    """The first that suits the mixture."""
    reason, passed_over = None, []
    for separator in separators:
        insist = _family(type(separator)) == asked
        try:
            suited = separator.suited_to(mixture, insist, threads)
        except Unsuitable as objection:
            reason = str(objection)
            passed_over += [separator] if isinstance(objection, Doubtful) else []
            continue
        warnings = list(suited.warnings)
        if not insist and asked != AUTO:
            warnings.append(f"{reason}, so {suited.name} ran in place of {asked}")
        return Route(suited, reason, warnings, passed_over)
    raise InputError(f"{reason}, and no other separator takes these options")


def for_listener(suited: Separator, separators: Sequence[Separator]) -> Separator:
    """One that was routed for another listener, with this one's options for the rendering."""
    own = next(each for each in separators if each.name == suited.name)
    names = [name for name, declared in options_of(type(own)).items() if declared.rendering_only]
    return replace(suited, **{name: getattr(own, name) for name in names})


def _family(kind: type[Separator]) -> str:
    return kind.family or kind.name


def _needs(kind: type[Separator]) -> set[str]:
    return {name for name, declared in options_of(kind).items() if declared.needed}


def _conflict(name: str, value: Any, narrowed_by: list[Parameter]) -> Message:
    if narrowed_by:
        return Message(_as_typed(name, value), " does not go with ", _listed(narrowed_by))
    needs = next(_needs(kind) for kind in separator_classes() if name in options_of(kind))
    return Message(_as_typed(name, value), " needs ", _listed(_parameters(needs)))


def _as_typed(name: str, value: Any) -> Parameter:
    declared = all_options()[name]
    return declared.parameter(value if declared.choices else None)


def _parameters(names: set[str]) -> list[Parameter]:
    return [all_options()[name].parameter() for name in sorted(names)]


def _listed(parameters: list[Parameter]) -> Message:
    return Message(parameters[0], *(Message(" and ", each) for each in parameters[1:]))
