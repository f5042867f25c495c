"""Represent an array file as a tree, and list the names under which metadata may be stored."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

RATE = r"(rate|fs|sr|srate|sfreq|fsample|fps|(frame|sampl(e|ing)).?(rate|freq(uency)?))(.?hz)?"
RATE_NAME = re.compile(rf"(eeg_?)?{RATE}", re.I)
LABEL_NAME = re.compile(r"channels|ch(annel)?_names|labels?|chanlocs", re.I)
MOST_LABELS = 100_000  # The same limit applies to the cells of a cell array and to characters.


class Leaf(NamedTuple):
    """A Leaf describes one array in a file, whose values are read by calling `load`."""

    shape: tuple[int, ...]
    kind: str  # NumPy's letter for the type
    load: Callable[[], np.ndarray]
    attributes: "Branch | None" = None

    @property
    def size(self) -> int:
        """Return the number of elements in the array."""
        return math.prod(self.shape)


# Branches open lazily, as a data set may hold thousands of arrays and only one is wanted.
Branch = dict[str, Callable[[], Any]]
Node = Leaf | Branch
# This leaf stands for a string, a table or another object that only MATLAB can read.
MATLAB_OBJECT = Leaf((), "V", partial(np.empty, 0))


def as_node(value: Any) -> Node:
    """Return a value that is already in memory as a node, numbering any cells from 1."""
    if type(value).__name__ in ("MatlabOpaque", "MatlabFunction"):
        return MATLAB_OBJECT
    if hasattr(value, "toarray"):  # sparse
        return Leaf(value.shape, value.dtype.kind, value.toarray)
    if hasattr(value, "_fieldnames"):  # a MATLAB struct that SciPy did not convert to a dict
        value = {name: getattr(value, name) for name in value._fieldnames}
    if isinstance(value, dict):
        return {name: partial(as_node, v) for name, v in value.items() if name[:2] != "__"}
    if isinstance(value, list) or (np.ndim(value) and np.asarray(value).dtype == object):
        return {str(number): partial(as_node, v) for number, v in enumerate(value, 1)}
    array = np.asarray(value)
    return Leaf(array.shape, array.dtype.kind, lambda: array)
