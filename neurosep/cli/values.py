"""Parse the kinds of value that flags take, and explain what is wrong with a bad one."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from neurosep.files.inputs import InputFile


class _SourceType(click.ParamType):
    name = "file"

    def convert(self, value: Any, param: Any, ctx: Any) -> InputFile:
        return value if isinstance(value, InputFile) else InputFile.parse(value)


class Number(click.FloatRange):
    """A Number is finite, and lies within a range."""

    wanted = "a number"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        """Return the number, or fail with a message that says which numbers are allowed."""
        number = math.nan
        with suppress(click.BadParameter):
            number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(_not_allowed(value, self), param, ctx)
        return float(number)


class SecondsOrNever(Number):
    """A time is a number of seconds, or the word never, which stands for infinity."""

    wanted = "the word never, or a number of seconds"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        """Return the seconds."""
        is_never = str(value).strip().lower() == "never"
        return math.inf if is_never else super().convert(value, param, ctx)


class WholeNumber(click.IntRange):
    """A WholeNumber is an integer within a range."""

    wanted = "a whole number"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        """Return the number, or fail with a message that says which numbers are allowed."""
        try:
            return super().convert(value, param, ctx)
        except click.BadParameter:
            self.fail(_not_allowed(value, self), param, ctx)


class CountOrAuto(WholeNumber):
    """A count is a whole number, or the word auto, which stands for None."""

    wanted = "the word auto, or a whole number"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        """Return the count, or None."""
        return None if str(value).lower() == "auto" else super().convert(value, param, ctx)


class Numbers(click.ParamType):
    """A list of numbers has commas between them. `count` fixes its length."""

    name = "numbers"

    def __init__(self, each: click.ParamType, count: int | None = None) -> None:
        self.each, self.count = each, count

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, ...]:
        """Return the numbers."""
        numbers = tuple(self.each.convert(part, param, ctx) for part in value.split(","))
        if self.count not in (None, len(numbers)):
            remedy = f"Give {self.count} numbers, separated by a comma."
            self.fail(f"{value!r} is not allowed. {remedy}", param, ctx)
        return numbers


SOURCE, PATH = _SourceType(), click.Path(path_type=Path, readable=False)
POSITIVE, NOT_NEGATIVE = Number(0, min_open=True), Number(0)


def choice(*names: str) -> click.Choice:
    """Return the type of a flag that takes one of these names, in any letter case."""
    return click.Choice(names, case_sensitive=False)


def _not_allowed(value: object, kind: Number | WholeNumber) -> str:
    bounds = []
    if kind.min is not None:
        bounds.append(f"{'above' if kind.min_open else 'at least'} {kind.min:g}")
    if kind.max is not None:
        bounds.append(f"at most {kind.max:g}")
    within = f" that is {' and '.join(bounds)}" if bounds else ""
    return f"{value!r} is not allowed. Give {kind.wanted}{within}."
