"""Define errors and warnings that read well both in Python and on the command line.

A message names a parameter as data, so that it can be spelt as a keyword or as a flag.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self


class Parameter(NamedTuple):
    """A Parameter is a keyword in Python, and a flag of the command."""

    name: str
    value: object = None  # if the message gives one
    flag: str = ""  # if the command has another name for it

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"

    def as_flag(self) -> str:
        """Spell the parameter as it is typed on the command line."""
        name = (self.flag or self.name).replace("_", "-")
        if self.value is False:
            return f"--no-{name}"
        dashes = "-" if len(name) == 1 else "--"
        return dashes + name + ("" if self.value is None else f" {self.value}")


class Message(str):
    """A Message is text as Python shows it, and remembers which of its parts are parameters."""

    parts: list[str | Parameter]

    def __new__(cls, *parts: "str | Parameter") -> Self:
        """Join pieces of text, parameters and other messages."""
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = [piece for part in parts for piece in getattr(part, "parts", [part])]
        return message


class InputError(ValueError):
    """An InputError reports bad input, in one line that says what happened and what to do."""

    def __init__(self, *parts: str | Parameter) -> None:
        super().__init__(Message(*parts))

    @property
    def message(self) -> Message:
        """Return the message, with its parameters still marked."""
        return Message(*self.args)


def with_flags(message: str) -> str:
    """Spell a message's parameters as the command's flags."""
    return "".join(x.as_flag() if isinstance(x, Parameter) else x for x in Message(message).parts)


def each_about(name: object, warnings: Iterable[str]) -> list[str]:
    """Put the name of an input, if it has one, in front of each warning."""
    return [Message(f"{name}: ", warning) if name else warning for warning in warnings]
