"""Run each task from arrays to a result. The commands and the Python API share these functions."""

import warnings
from collections.abc import Iterable

WINDOWS = (1.0, 5.0, 10.0, 30.0)  # the default lengths of the decision windows, in seconds


def warn(messages: Iterable[str]) -> None:
    """Issue each distinct message as a warning, attributed to the caller of the public function."""
    for message in dict.fromkeys(messages):
        warnings.warn(str(message), stacklevel=3)
