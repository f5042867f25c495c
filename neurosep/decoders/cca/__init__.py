"""Canonical correlation analysis (CCA) between lagged EEG and the sound's lagged features.

Its first rows estimate the sound, just as the ridge decoder's do. The rows after those carry the
canonical correlations, which hold far more evidence of which sound is attended.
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
    name = "cca"
    filters_sound = True

    shrinkage: tuple[float, ...] | None = numbers(
        None,
        "Cross-validation chooses among these amounts of shrinkage for the EEG's covariance in "
        "CCA, as multiples of its mean variance.  [default: from 0.01 to 30]",
        "LIST",
        within=(1e-4, 1e12),
    )
    borrowed: tuple[float, ...] | None = numbers(
        None,
        "The seconds of the listener's own EEG that the earlier decoder is worth.",
        "LIST",
        within=(0, None),
        has_flag=False,
    )

    def check(self) -> None:
        super().check()
        if not self.preprocess:
            raise InputError(
                "CCA needs its preprocessing; for plain regression, give ",
                Parameter("method", Ridge.name),
            )

    def starting_from(self, earlier: Method) -> Method:
        """Take over the earlier decoder's reference and lags, which its covariances need."""
        if not isinstance(earlier, Cca):
            raise InputError(
                f"is a {earlier.name} decoder, which cannot be adapted; train it again with ",
                Parameter("method", self.name),
            )
        for name in ("lags", "band", "rereference"):
            if getattr(self, name) not in (getattr(earlier, name), getattr(Cca, name)):
                raise InputError(
                    "was trained with another ", Parameter(name), "; leave that out to use its own"
                )
        return replace(self, lags=earlier.lags, rereference=earlier.rereference)

    def predict(self, arrays: Arrays, eeg: Floats, rate: float) -> Floats:
        import numpy as np

        both = np.dstack([arrays["weights"], arrays["filters"]])
        return super().predict({"weights": both}, eeg, rate)

    def fit_folds(self, data: TrainingSet) -> list[Arrays]:
        return self.train(data).fold_arrays

    def train(self, data: TrainingSet) -> Trained:
        from neurosep.decoders.cca.training import train

        return train(self, data)

    def refitter(self, model: Model, eeg: Floats, decoded: Floats) -> Refit:
        from neurosep.decoders.cca.refitting import CcaRefitter

        return CcaRefitter(model, eeg, decoded)

    def summary(self) -> str:
        return f"CCA, {super().summary()}, shrinkage {either(self.shrinkage or [])}"

    @classmethod
    def sentences(cls, reports: Sequence[Mapping[str, Any]]) -> Iterator[str]:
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
