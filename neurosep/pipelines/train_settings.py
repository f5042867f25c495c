"""What `train` is asked for, with the defaults that depend on each other filled in."""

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
    method: Method
    feature: str  # the features of the sound, with commas between them
    components: int = 16
    windows: tuple[float, ...] = WINDOWS
    leave_out: str | None = None
    curve: bool = False

    @property
    def features(self) -> list[str]:
        return self.feature.split(",")

    @property
    def matched_features(self) -> list[str]:
        """The features for which the decoder gives a row beyond its estimates."""
        only_estimates = self.feature in ("envelope", "activations")
        return [] if only_estimates and not self.method.filters_sound else self.features


def method_and_feature(
    name: str | None,
    options: Mapping[str, Any],
    feature: str | Sequence[str] | None,
    earlier: SavedDecoder | None = None,
) -> tuple[Method, str]:
    """Set up the decoder and its features. What is not given comes from the `earlier` decoder."""
    listed = None if feature is None else ",".join(listed_features(feature))
    needs_regression = listed == "activations" or options.get("preprocess") is False
    method = decoders.set_up(
        name or (Ridge.name if needs_regression else decoders.DEFAULT), options
    )
    if method.filters_sound and listed == "activations":
        raise InputError(
            f"a {method.name} decoder cannot decode activations; give ",
            Parameter("method", Ridge.name),
        )
    if earlier is None:
        return method, listed or ("envelope,onsets" if method.filters_sound else "envelope")
    with about("the decoder to start from"):
        method = method.starting_from(earlier.model.method)
        if listed not in (None, earlier.feature):
            raise InputError(
                f"has the features {earlier.feature}; leave out ", Parameter("feature")
            )
    return method, earlier.feature
