"""Choose which separator runs.

The user's options first narrow down the list of separators. The first remaining separator that
suits the mixture then takes it.
"""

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
    """A Route holds the separator that was chosen for a mixture, and the reason for the choice."""

    separator: Separator
    reason: str | None  # why the previous separator did not take the mixture
    warnings: list[str]
    # The audio counted against these separators, but not clearly.
    passed_over: Sequence[Separator] = ()


def choices() -> list[str]:
    """Return the names by which a user can ask for a separator, starting with `auto`."""
    return [AUTO, *dict.fromkeys(map(_family, separator_classes()))]


def eligible(asked: str, given: Given, rate: int | None = None) -> list[type[Separator]]:
    """Return the separators that have every input that they need and accept every given option.

    `asked` is the name of a separator, or `auto`. A separator that is asked for by name comes
    first. Raise InputError if no separator accepts the given options together.
    """
    if asked not in choices():
        raise InputError(
            "The option ",
            Parameter("separator"),
            f" must be one of {', '.join(choices())}, not {asked!r}.",
        )
    for name, value in given.items():
        if name in all_options():
            all_options()[name].checked(value)
    changed = without_defaults(given, rate)
    ready = [kind for kind in separator_classes() if _needs(kind) <= changed.keys()]
    wanted = [kind for kind in ready if asked in (AUTO, _family(kind))]
    if not wanted:
        needs = next(_needs(kind) for kind in separator_classes() if _family(kind) == asked)
        raise InputError(
            "The option ",
            Parameter("separator", asked),
            " needs ",
            _listed(_parameters(needs)),
            ". Add what it needs, or choose another separator.",
        )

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
    """Return the given options that differ from their defaults.

    An option that is set to its default has no effect on the choice of separator. If separators
    have different defaults for an option, the default of the first in the table counts.
    """
    defaults: dict[str, Any] = {}
    for kind in reversed(separator_classes()):
        defaults |= kind().settings(rate)
    names = [name for name in all_options() if name in given]
    return {name: given[name] for name in names if given[name] != defaults.get(name)}


def set_up(asked: str, given: Given, rate: int) -> list[Separator]:
    """Create the eligible separators, and pass each the given values that it has fields for."""
    separators = []
    for kind in eligible(asked, given, rate):
        own = {field.name: given[field.name] for field in fields(kind) if field.name in given}
        separator = kind(**own)
        known = len(separator.known_sources)
        if separator.sources and known > separator.sources:
            raise InputError(
                f"Files for {known} sources are given, but ",
                Parameter("sources"),
                f" is {separator.sources}. Raise that number, or give fewer files.",
            )
        separators.append(separator)
    return separators


def with_dictionary(separators: list[Separator], dictionary: Dictionary | None) -> list[Separator]:
    """Pass a decoder's NMF dictionary, if it has one, to the separators that can use it."""
    given: dict[str, Any] = {"dictionary": dictionary}
    return [replace(x, **given) if hasattr(x, "dictionary") else x for x in separators]


def route(separators: Sequence[Separator], asked: str, mixture: AudioStream, threads: int) -> Route:
    """Return the route to the first separator that suits the mixture.

    Raise InputError if no separator suits it. If the user asked for a separator that does not suit
    the mixture, the route carries a warning.
    """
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
            warnings.append(
                f"The separator that you asked for does not suit this recording: {reason}, so "
                f"{suited.name} ran in place of {asked}."
            )
        return Route(suited, reason, warnings, passed_over)
    raise InputError(
        f"The recording cannot be separated, as {reason} and no other separator takes these "
        "options. Try again with fewer options."
    )


def for_listener(suited: Separator, separators: Sequence[Separator]) -> Separator:
    """Return a separator chosen for another listener, with this listener's rendering options.

    `suited` has already examined the mixture. `separators` were set up with this listener's
    options.
    """
    own = next(each for each in separators if each.name == suited.name)
    names = [name for name, declared in options_of(type(own)).items() if declared.rendering_only]
    return replace(suited, **{name: getattr(own, name) for name in names})


def _family(kind: type[Separator]) -> str:
    return kind.family or kind.name


def _needs(kind: type[Separator]) -> set[str]:
    return {name for name, declared in options_of(kind).items() if declared.needed}


def _conflict(name: str, value: Any, narrowed_by: list[Parameter]) -> Message:
    if narrowed_by:
        return Message(
            "The option ",
            _as_typed(name, value),
            " does not go with ",
            _listed(narrowed_by),
            ", as no separator takes them together. Leave out one of them.",
        )
    needs = next(_needs(kind) for kind in separator_classes() if name in options_of(kind))
    return Message(
        "The option ",
        _as_typed(name, value),
        " needs ",
        _listed(_parameters(needs)),
        ". Add what it needs, or leave it out.",
    )


def _as_typed(name: str, value: Any) -> Parameter:
    declared = all_options()[name]
    return declared.parameter(value if declared.choices else None)


def _parameters(names: set[str]) -> list[Parameter]:
    return [all_options()[name].parameter() for name in sorted(names)]


def _listed(parameters: list[Parameter]) -> Message:
    return Message(parameters[0], *(Message(" and ", each) for each in parameters[1:]))
