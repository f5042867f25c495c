"""Let a long step show how far it has come."""

from collections.abc import Callable, Iterable
from typing import Any

# A Track passes items through, while it shows a label and how many of the total have gone by.
Track = Callable[[Iterable[Any], str, int], Iterable[Any]]


def untracked(items: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    """Pass the items through without showing any progress."""
    return items
