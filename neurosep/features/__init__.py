"""The features of a sound that EEG is compared with.

`envelope`, `mel` and `activations` each analyse a sound: `analyse(sound, rate)` gives
(rows, frames) at that rate in Hz. `activations` is learnt from the training sounds, so it also has
`learn` and `express`. `contours` derives a row for each feature from an envelope and its mel bands.
"""

import re
from collections.abc import Iterable, Sequence

from neurosep.errors import InputError, Parameter

# Each one's name in a paper's methods, by the name that users type.
FEATURES = {
    "envelope": "envelope",
    "onsets": "onsets",
    "mel": "mel spectrogram",
    "flux": "spectral flux",
    "activations": "spectral activations",
}


def listed_features(given: str | Iterable[str]) -> tuple[str, ...]:
    """Return the features in a list, or in a text with commas, after checking their names."""
    text = given if isinstance(given, str) else ",".join(given)
    features = tuple(dict.fromkeys(re.findall(r"[^,\s]+", text.lower())))
    if not features or set(features) - FEATURES.keys():
        raise InputError(Parameter("feature"), f" is a list of {', '.join(FEATURES)}, not {text!r}")
    if "activations" in features and len(features) > 1:
        raise InputError(Parameter("feature", "activations"), " cannot be listed with others")
    return features


def kind_of(row_name: str) -> str:
    """Return the feature that a row belongs to, such as `mel` for `mel_3`."""
    return row_name.partition("_")[0]


def needs_bands(names: Sequence[str]) -> bool:
    """Say whether any of these features, or of these rows, is derived from the mel bands."""
    return any(kind_of(name) in ("mel", "flux") for name in names)
