"""One function for each task, from arrays to a result. The commands and Python both call it."""

import warnings
from collections.abc import Iterable

WINDOWS = (1.0, 5.0, 10.0, 30.0)  # seconds for each decision on attention


def warn(messages: Iterable[str]) -> None:
    """Give a result's warnings to the caller of a public function."""
    for message in dict.fromkeys(messages):
        warnings.warn(str(message), stacklevel=3)
