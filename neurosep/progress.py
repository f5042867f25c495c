"""Showing how far a long step has come."""

from collections.abc import Callable, Iterable
from typing import Any

# Passes items through, while it shows a label and how many of the total have gone by.
Track = Callable[[Iterable[Any], str, int], Iterable[Any]]


def untracked(items: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    return items
