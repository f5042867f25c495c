"""Let a separator or a decoder declare its options. Each becomes a flag and a keyword."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurosep import limits
from neurosep.errors import InputError, Parameter

if TYPE_CHECKING:
    from neurosep.dsp.segments import AudioStream

Sounds = Mapping[str, "AudioStream"]  # by the names of their files


@dataclass(frozen=True)
class Option:
    """An Option describes one setting: its help, its type, and the values that it allows."""

    help: str
    kind: type  # int, float, bool, str, tuple for numbers, Path for a file, or Mapping for Sounds
    within: tuple[float | None, float | None] = (None, None)
    is_positive: bool = False  # The flag takes no 0, though Python may.
    choices: tuple[str, ...] = ()
    may_be_auto: bool = False  # The word auto then stands for None, the default.
    count: int | None = None  # of a tuple's numbers, if that is fixed
    metavar: str = ""  # of a tuple, in the help
    name: str = ""  # of the option's dataclass field
    flag: str = ""  # with underscores; by default the option's name
    has_flag: bool = True  # Otherwise only Python has it.
    limit: str = ""  # on the number of sounds, by its name in limits.py
    needed: bool = False  # the separator runs only if this is given
    needs_side: bool = False
    rendering_only: bool = False  # If so, listeners who differ in it can share candidates.
    recurring: bool = False  # the same sounds serve many mixtures, so a batch keeps them open
    may_be_silent: bool = False  # of sounds; the separator then deals with a silent one

    @property
    def is_input(self) -> bool:
        """Say whether the option names files."""
        return self.kind in (Path, Mapping)

    def parameter(self, value: object = None) -> Parameter:
        """Return the option as a part of a message."""
        return Parameter(self.name, value, self.flag)

    def checked(self, value: Any) -> Any:
        """Return the value, with numbers as a tuple, or raise InputError if it is not allowed."""
        least, most = self.within
        if self.limit:
            limits.check(self.limit, len(value))
        if self.kind is tuple:
            value = tuple(map(float, value if isinstance(value, Iterable) else [value]))
            if not value or self.count not in (None, len(value)):
                raise InputError(
                    self.parameter(),
                    f" must be {self.count or 'one or more'} numbers, not {value}.",
                )
        if self.choices and value not in self.choices:
            raise InputError(
                self.parameter(), f" must be {' or '.join(self.choices)}, not {value!r}."
            )
        for number in value if self.kind is tuple else [value]:
            if least is not None and not least <= number <= (most or math.inf):
                span = f"at least {least:g}" if most is None else f"from {least:g} to {most:g}"
                raise InputError(self.parameter(), f" must be {span}, not {value!r}.")
        if self.kind is int and value != int(value):
            raise InputError(self.parameter(), f" must be a whole number, not {value!r}.")
        return value


def option(default: Any, help: str, kind: type | None = None, **traits: Any) -> Any:
    """Return a dataclass field for an option. `traits` are further fields of Option."""
    declared = Option(help, kind or type(default), **traits)
    return field(default=default, metadata={"option": declared})


def numbers(default: tuple[float, ...] | None, help: str, metavar: str, **traits: Any) -> Any:
    """Return a field for several numbers, which have commas between them in a flag."""
    return option(default, help, tuple, metavar=metavar, **traits)


def file(help: str, **traits: Any) -> Any:
    """Return a field for one file of any kind, which the separator gets as a Path."""
    return option(None, help, Path, **traits)


def sounds(help: str, **traits: Any) -> Any:
    """Return a field for any number of audio files, which the separator gets as Sounds."""
    declared = Option(help, Mapping, **traits)
    return field(default_factory=dict, metadata={"option": declared})


def options_of(kind: type) -> dict[str, Option]:
    """Return a class's options by name. A subclass may change a default without declaring it."""
    found = {}
    for ancestor in reversed(kind.__mro__):
        for name, member in getattr(ancestor, "__dataclass_fields__", {}).items():
            if declared := member.metadata.get("option"):
                found[name] = replace(declared, name=name, flag=declared.flag or name)
    return found


def dashed(flag: str) -> str:
    """Spell a name such as side_rate as its flag."""
    return Parameter(flag).as_flag()
