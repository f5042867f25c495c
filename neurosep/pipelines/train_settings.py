"""Collect the settings of `train`, and fill in the defaults that depend on each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from neurosep import decoders
from neurosep.decoders.interface import Method
from neurosep.decoders.ridge import Ridge
from neurosep.errors import InputError, Parameter
from neurosep.features import listed_features
from neurosep.files.inputs import about
from neurosep.files.results.decoders import SavedDecoder
from neurosep.pipelines import WINDOWS


@dataclass(frozen=True)
class TrainSettings:
    """TrainSettings holds the method to train, the features to decode, and how to score them."""

    method: Method
    feature: str  # the features of the sound, with commas between them
    components: int = 16
    windows: tuple[float, ...] = WINDOWS
    leave_out: str | None = None
    curve: bool = False

    @property
    def features(self) -> list[str]:
        """Return the names of the features as a list."""
        return self.feature.split(",")

    @property
    def matched_features(self) -> list[str]:
        """Return the features for which the decoder gives a matched row, besides its estimates."""
        only_estimates = self.feature in ("envelope", "activations")
        return [] if only_estimates and not self.method.filters_sound else self.features


def method_and_feature(
    name: str | None,
    options: Mapping[str, Any],
    feature: str | Sequence[str] | None,
    earlier: SavedDecoder | None = None,
) -> tuple[Method, str]:
    """Return the decoding method with its options set, and its features with commas between them.

    If there is an `earlier` decoder to start from, it supplies what the user has not given.
    """
    listed = None if feature is None else ",".join(listed_features(feature))
    needs_regression = listed == "activations" or options.get("preprocess") is False
    method = decoders.set_up(
        name or (Ridge.name if needs_regression else decoders.DEFAULT), options
    )
    if method.filters_sound and listed == "activations":
        raise InputError(
            f"A {method.name} decoder cannot decode activations. Give ",
            Parameter("method", Ridge.name),
            ", or choose another feature.",
        )
    if earlier is None:
        return method, listed or ("envelope,onsets" if method.filters_sound else "envelope")
    with about("The decoder to start from"):
        method = method.starting_from(earlier.model.method)
        if listed not in (None, earlier.feature):
            raise InputError(
                f"This decoder has the features {earlier.feature}, which cannot be changed. "
                "Leave out ",
                Parameter("feature"),
                ".",
            )
    return method, earlier.feature
