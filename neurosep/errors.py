"""Errors and warnings. They name parameters as data, so that Python and the command can each spell
them in their own way.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self


class Parameter(NamedTuple):
    """A keyword in Python, and a flag of the command."""

    name: str
    value: object = None  # if the message gives one
    flag: str = ""  # if the command has another name for it

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"

    def as_flag(self) -> str:
        name = (self.flag or self.name).replace("_", "-")
        if self.value is False:
            return f"--no-{name}"
        dashes = "-" if len(name) == 1 else "--"
        return dashes + name + ("" if self.value is None else f" {self.value}")


class Message(str):
    """Text that reads as it should in Python, and remembers which of its parts are parameters."""

    parts: list[str | Parameter]

    def __new__(cls, *parts: "str | Parameter") -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = [piece for part in parts for piece in getattr(part, "parts", [part])]
        return message


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and, where there is one, a remedy."""

    def __init__(self, *parts: str | Parameter) -> None:
        super().__init__(Message(*parts))

    @property
    def message(self) -> Message:
        return Message(*self.args)


def with_flags(message: str) -> str:
    """Spell a message's parameters as the command's flags."""
    return "".join(x.as_flag() if isinstance(x, Parameter) else x for x in Message(message).parts)


def each_about(name: object, warnings: Iterable[str]) -> list[str]:
    """Put the name of an input, if it has one, in front of each warning."""
    return [Message(f"{name}: ", warning) if name else warning for warning in warnings]
