"""Compute the features of a sound that are compared with EEG.

The modules `envelope`, `mel` and `activations` each have a function `analyse(sound, rate)`, which
returns (rows, frames) at that rate in Hz. The activations depend on a dictionary that is learnt
from the training sounds, so that module also has `learn` and `express`. The module `contours`
derives a row for each feature from an envelope and its mel bands.
"""

import re
from collections.abc import Iterable, Sequence

from neurosep.errors import InputError, Parameter

# This maps the name that users type to the feature's name in a paper's methods section.
FEATURES = {
    "envelope": "envelope",
    "onsets": "onsets",
    "mel": "mel spectrogram",
    "flux": "spectral flux",
    "activations": "spectral activations",
}


def listed_features(given: str | Iterable[str]) -> tuple[str, ...]:
    """Check and return the distinct feature names in a list or in a comma-separated string."""
    text = given if isinstance(given, str) else ",".join(given)
    features = tuple(dict.fromkeys(re.findall(r"[^,\s]+", text.lower())))
    if not features or set(features) - FEATURES.keys():
        raise InputError(
            "The value of ",
            Parameter("feature"),
            f" cannot be {text!r}. Choose one or more of {', '.join(FEATURES)}, "
            "separated by commas.",
        )
    if "activations" in features and len(features) > 1:
        raise InputError(
            "The activations cannot be combined with other features. Use ",
            Parameter("feature", "activations"),
            " alone, or leave the activations out.",
        )
    return features


def kind_of(row_name: str) -> str:
    """Return the feature that a row belongs to, such as `mel` for `mel_3`."""
    return row_name.partition("_")[0]


def needs_bands(names: Sequence[str]) -> bool:
    """Say whether any of these features, or of these rows, is derived from the mel bands."""
    return any(kind_of(name) in ("mel", "flux") for name in names)
