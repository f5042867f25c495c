"""The features of a sound that EEG is compared with. Each is a module here.

A module has `analyse(sound, rate)`, which gives (rows, frames) at that rate in Hz. If the feature
is learnt from the training sounds, it also has `learn` and `express`, as `activations` does.
`contours` has the features that a decoder may filter, which follow from the envelope alone.
"""

from importlib import import_module
from typing import Any

# Each one's name in a paper's methods, by the name of its module. The first is the default.
FEATURES = {"envelope": "envelope", "activations": "spectral activations"}


def feature_module(name: str) -> Any:
    return import_module(f"{__name__}.{name}")
