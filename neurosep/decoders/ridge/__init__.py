"""Decode by a backward model, which regresses the attended sound's features on lagged EEG."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from neurosep.decoders.interface import Method, Trained
from neurosep.options import numbers, option
from neurosep.wording import either, span

if TYPE_CHECKING:
    from neurosep.arrays import Floats
    from neurosep.decoders.model import Model
    from neurosep.decoding.model import Arrays, Refit, TrainingSet
    from neurosep.decoding.preprocessing import Eeg

_REFERENCES = {"average": "re-referenced to the average", "none": "left at its own reference"}


@dataclass(frozen=True)
class Ridge(Method):
    """The ridge decoder is a linear backward model that is fitted by ridge regression."""

    name = "ridge"

    band: tuple[float, ...] | None = numbers(
        None,
        "Filter the EEG to this band, in Hz. A low edge of 0 turns off the high-pass filter. "
        "Give a band to match another study, or to skip the search for one.  [default: "
        "cross-validation chooses the band]",
        "LOW,HIGH",
        count=2,
        within=(0, None),
    )
    ridge: tuple[float, ...] | None = numbers(
        None,
        "List the strengths of ridge regularisation to try, as multiples of the EEG's mean "
        "variance. Larger values guard more against overfitting. Cross-validation picks one "
        "value from the list, so give a single value to fix it.  [default: values from 0.003 to "
        "100 are tried, and more if the best is at either end]",
        "LIST",
        within=(0, 1e12),
        is_positive=True,
    )
    rereference: str = option(
        "average",
        "Re-reference the EEG to the average of its channels, or choose 'none' to keep the "
        "reference that the recording already has.",
        choices=tuple(_REFERENCES),
    )
    preprocess: bool = option(
        True,
        "Resample, filter, re-reference and scale the EEG before the regression. Set this to "
        "False for plain ridge regression on data that you have prepared yourself.",
        has_flag=False,
    )

    @property
    def takes_raw_eeg(self) -> bool:
        """Return whether preprocessing is turned off, so that the EEG is used as given."""
        return not self.preprocess

    def check(self) -> None:
        """Raise InputError if the lags or the band cannot work."""
        from neurosep.decoding.preprocessing import check_band

        super().check()
        if self.band:
            check_band((self.band[0], self.band[1]))

    def prepare(self, eeg: Eeg) -> Floats:
        """Return the (channels, frames) EEG, preprocessed unless that is turned off."""
        from neurosep.decoding.preprocessing import Preprocessing

        if not self.preprocess:
            return eeg.data
        assert self.band
        return Preprocessing((self.band[0], self.band[1]), self.rereference == "average").apply(eeg)

    def predict(self, arrays: Arrays, eeg: Floats, rate: float) -> Floats:
        """Apply the weights to prepared EEG, and return the (rows, frames) estimate."""
        from neurosep.decoding import ridge

        return ridge.predict(ridge.padded(eeg, self.lag_frames(rate)), arrays["weights"])

    def fit_folds(self, data: TrainingSet) -> list[Arrays]:
        """Fit the weights once with each fold held out, at the chosen band and ridge value."""
        from neurosep.decoders.ridge.training import fit_folds

        return fit_folds(self, data)

    def train(self, data: TrainingSet) -> Trained:
        """Choose the band and the ridge value by cross-validation, and fit the weights."""
        from neurosep.decoders.ridge.training import train

        return train(self, data)

    def refitter(self, model: Model, eeg: Floats, decoded: Floats) -> Refit:
        """Return a function that adapts the weights to one recording."""
        from neurosep.decoders.ridge.refitting import Refitter

        return Refitter(model, eeg, decoded)

    def summary(self) -> str:
        """Return the band and the ridge value in a few words."""
        band = "{:g}-{:g} Hz, ".format(*self.band) if self.band else ""
        return f"{band}ridge value {either(self.ridge or [])}"

    @classmethod
    def sentences(cls, reports: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        """Yield sentences on the preprocessing and the regression, for a methods section."""
        bands = ("{:g}–{:g} Hz".format(*report["band"]) for report in reports)
        references = (_REFERENCES[report["settings"]["rereference"]] for report in reports)
        yield (
            "The reconstruction came from a linear backward model, fitted by ridge regression "
            "(O’Sullivan et al., 2015; Crosse et al., 2016). The EEG was resampled to 32 Hz, "
            f"filtered to {either(bands)}, {either(references)}, and scaled by each channel’s "
            "median absolute deviation. The ridge parameter was "
            f"{span(report['ridge'] for report in reports)}, relative to the mean variance of the "
            "lagged EEG."
        )

    @classmethod
    def migrated(cls, arrays: Arrays, details: Mapping[str, Any]) -> tuple[Arrays, dict[str, Any]]:
        """Convert a saved decoder of formats 1 to 3, which is always ridge, to format 4."""
        import numpy as np

        from neurosep.decoding.folds import MOST_LAG_MS

        lags, channels, rows = arrays["weights"].shape
        steps, first, rate = details["preprocessing"], details["first_lag"], details["rate"]
        first_ms, last_ms = 1000 * first / rate, 1000 * (first + lags - 1) / rate
        options = {
            "lags": [max(first_ms, -MOST_LAG_MS), min(last_ms, MOST_LAG_MS)],
            "band": steps and steps["band"],
            "ridge": [details["ridge"]],
            "rereference": "average" if steps and steps["average_reference"] else "none",
            "preprocess": bool(steps),
        }
        folds = {f"fold{n}_weights": x for n, x in enumerate(arrays.get("fold_weights", []))}
        kept = {name: x for name, x in arrays.items() if name != "fold_weights"}
        described = {
            "method": cls.name,
            "options": options,
            "channel_count": channels,
            "rows": rows,
        }
        stiffness = {"stiffness": np.array(float(details["stiffness"]))}
        return kept | folds | stiffness, {**details, **described}
