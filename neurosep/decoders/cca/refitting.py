"""Adapt a CCA decoder to one recording, by adding the recording's covariances to its own."""

import numpy as np

from neurosep.arrays import Floats, Ints, runs
from neurosep.decoders.cca.canonical import Arrangement, solve
from neurosep.decoders.cca.covariances import Covariances
from neurosep.decoders.cca.training import stored_covariances
from neurosep.decoders.ridge.refitting import Refitter
from neurosep.decoding import ridge


class CcaRefitter(Refitter):
    """A CcaRefitter refits the estimates as for ridge, and the matched rows by a new CCA."""

    def changes(self, frames: Ints, wanted: Floats) -> Floats:
        """Return what the refit adds to the estimates and the matched rows, as (rows, frames)."""
        model = self.model
        arrangement = Arrangement.of(model.channels, len(model.matched), model.lags)
        signals = np.vstack([self.eeg[:, frames], wanted])
        learnt = stored_covariances(model.arrays, arrangement.reach, len(signals))
        (shrinkage,) = model.method.settings()["shrinkage"]
        eeg = ridge.padded(self.eeg[:, frames], model.lags)
        matched = np.zeros((len(model.matched), len(frames)))
        for block, rest in self.blocks(len(frames)):
            covariances = learnt
            for stretch in runs(np.isin(np.arange(len(frames)), rest)):
                covariances = covariances.plus(
                    Covariances.of(signals[:, stretch], arrangement.reach)
                )
            change = (
                solve(covariances, arrangement, shrinkage).filters(arrangement)
                - model.arrays["filters"]
            )
            matched[:, block] = ridge.predict(eeg, change)[:, block]
        return np.vstack([super().changes(frames, wanted[: model.estimated]), matched])
