"""Sort a study's rows by their labels, such as listeners, sessions and conditions."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

Item = TypeVar("Item")

CONTROLS = ("other-trial", "blind")
MIXTURE = "mixture"  # This control is run whenever the other-trial control is.
STEERING_MODES = EEG, OFF, CUE, SHAM = "eeg", "off", "cue", "sham"  # the modes of a live run
_LISTENER = re.compile(r"(listener|subject|subj|sub|participant)[\s_-]*(id|nr|no|number)?", re.I)


def listener_column(columns: Iterable[str]) -> str | None:
    """Return the first column whose name means a listener, such as `subject`, or else None."""
    return next((name for name in columns if _LISTENER.fullmatch(name.strip())), None)


def label_key(label: str) -> str:
    """Return a key that is the same for different spellings of one label.

    `S1` matches `s1`. `01` matches `1` and `1.0`, because spreadsheets and pandas rewrite numbers.
    """
    number = re.fullmatch(r"0*(\d+)(\.0)?", label.strip())
    return number[1] if number else label.strip().casefold()


def grouped(items: Iterable[Item], label_of: Callable[[Item], str]) -> dict[str, list[Item]]:
    """Group items by their label, in order of appearance and under each label's first spelling."""
    spellings: dict[str, str] = {}
    groups: dict[str, list[Item]] = {}
    for item in items:
        label = label_of(item)
        groups.setdefault(spellings.setdefault(label_key(label), label), []).append(item)
    return groups


def with_carried(own: dict[str, Any], carried: Mapping[str, str]) -> dict[str, Any]:
    """Return a row of an output table, followed by the manifest's own columns."""
    return own | {f"{name}_input" if name in own else name: cell for name, cell in carried.items()}
