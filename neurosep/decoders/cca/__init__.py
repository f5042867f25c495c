"""Decode by canonical correlation analysis (CCA) of lagged EEG and lagged sound features.

The first rows of the output estimate the sound, just as the ridge decoder's rows do. The rows after
those, called the matched rows, carry the canonical correlations. They hold far more evidence of
which sound is attended.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from neurosep.decoders.interface import Method, Trained
from neurosep.decoders.ridge import Ridge
from neurosep.errors import InputError, Parameter
from neurosep.options import numbers
from neurosep.wording import either, span

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.decoders.model import Model
    from neurosep.decoding.model import Arrays, Refit, TrainingSet


@dataclass(frozen=True)
class Cca(Ridge):
    """The CCA decoder adds matched rows from CCA to a ridge estimate of the sound."""

    name = "cca"
    filters_sound = True

    shrinkage: tuple[float, ...] | None = numbers(
        None,
        "List the amounts by which CCA may shrink the EEG's covariance, as multiples of its mean "
        "variance. More shrinkage guards more against overfitting. Cross-validation picks one "
        "amount from the list, so give a single amount to fix it.  [default: amounts from 0.01 "
        "to 30 are tried]",
        "LIST",
        within=(1e-4, 1e12),
    )
    borrowed: tuple[float, ...] | None = numbers(
        None,
        "List how many seconds of the listener's own EEG an earlier decoder may count as, when "
        "it is adapted. Cross-validation picks one value from the list, so give a single value "
        "to fix it.",
        "LIST",
        within=(0, None),
        has_flag=False,
    )

    def check(self) -> None:
        """Raise InputError if the lags or the band cannot work, or if preprocessing is off."""
        super().check()
        if not self.preprocess:
            raise InputError(
                "A CCA decoder cannot work without preprocessing. For plain regression, give ",
                Parameter("method", Ridge.name),
                ".",
            )

    def starting_from(self, earlier: Method) -> Method:
        """Return this method with the earlier decoder's lags and reference.

        The earlier decoder's covariances hold only for those settings. Raise InputError if it is
        not a CCA decoder, or if the user has asked for other lags, band or reference.
        """
        if not isinstance(earlier, Cca):
            raise InputError(
                f"This is a {earlier.name} decoder, which cannot be adapted. Train it again with ",
                Parameter("method", self.name),
                ".",
            )
        for name in ("lags", "band", "rereference"):
            if getattr(self, name) not in (getattr(earlier, name), getattr(Cca, name)):
                raise InputError(
                    "This decoder was trained with another ",
                    Parameter(name),
                    " setting. Leave out that option to keep the decoder's own setting.",
                )
        return replace(self, lags=earlier.lags, rereference=earlier.rereference)

    def predict(self, arrays: Arrays, eeg: Floats, rate: float) -> Floats:
        """Return the (rows, frames) estimates from prepared EEG, and then the matched rows."""
        import numpy as np

        both = np.dstack([arrays["weights"], arrays["filters"]])
        return super().predict({"weights": both}, eeg, rate)

    def fit_folds(self, data: TrainingSet) -> list[Arrays]:
        """Train the decoder, and return the arrays that were fitted with each fold held out."""
        return self.train(data).fold_arrays

    def train(self, data: TrainingSet) -> Trained:
        """Choose the band, shrinkage and ridge value by cross-validation, and fit the decoder."""
        from neurosep.decoders.cca.training import train

        return train(self, data)

    def refitter(self, model: Model, eeg: Floats, decoded: Floats) -> Refit:
        """Return a function that adapts the estimates and the matched rows to one recording."""
        from neurosep.decoders.cca.refitting import CcaRefitter

        return CcaRefitter(model, eeg, decoded)

    def summary(self) -> str:
        """Return the band, the ridge value and the shrinkage in a few words."""
        shrinkage = either(self.shrinkage or [])
        return f"CCA with shrinkage {shrinkage}, {super().summary()} for estimating the envelope"

    @classmethod
    def sentences(cls, reports: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        """Yield sentences on the regression, the CCA and any adaptation, for a methods section."""
        yield from super().sentences(reports)
        yield "The penalty grew with the square of a lag’s distance from 120 ms."
        yield (
            "The choice between sounds came from a canonical correlation analysis (de Cheveigné et "
            "al., 2018) between the same EEG and the sound’s features, each with lags. Each pair "
            "of components was weighted by its squared canonical correlation. The EEG’s covariance "
            f"was shrunk by {span(report['shrinkage'] for report in reports)} times its mean "
            "variance after pre-emphasis."
        )
        if borrowed := [x["borrowed_seconds"] for x in reports if "borrowed_seconds" in x]:
            yield (
                "Training started from an earlier decoder, whose covariances counted as "
                f"{span(borrowed)} s of the listener’s own EEG, as cross-validation chose."
            )
