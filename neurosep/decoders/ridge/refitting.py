"""Adapt a ridge decoder to one recording, using targets that the separation proposes."""

from collections.abc import Iterator

import numpy as np

from neurosep.arrays import Floats, Ints, standardised
from neurosep.decoders.model import Model
from neurosep.decoding import ridge
from neurosep.errors import InputError
from neurosep.features.contours import contours, stand_in
from neurosep.features.envelope import COMPRESSION

_BLOCKS = 5  # Training has the same number of folds.


class Refitter:
    """A Refitter adapts a decoder's weights to one recording, and decodes the recording again.

    The weights move only as far as this recording outweighs the training data. Each block of time
    is decoded with weights that were refitted on the other blocks, as the side information would
    otherwise just repeat its own target.
    """

    def __init__(self, model: Model, eeg: Floats, decoded: Floats) -> None:
        """Keep the prepared (channels, frames) EEG and the (rows, frames) side decoded from it."""
        if not model.arrays["stiffness"] > 0:
            raise InputError(
                "The decoder is damaged, as it holds impossible settings. Train it again."
            )
        self.model, self.eeg, self.decoded = model, eeg, decoded
        self._padded = ridge.padded(eeg, model.lags)

    def __call__(self, targets: Floats, times: Floats) -> Floats:
        """Refit the decoder to (rows, frames) targets, and return the new side information.

        `times` gives the time in seconds of each frame of the targets, and of the result.
        """
        model, rate = self.model, self.model.rate
        # After its timing is corrected, the side may start before its EEG or end after it.
        ends = int(times[0] * rate), int(times[-1] * rate) + 1
        first, last = np.clip(ends, 0, self.eeg.shape[1] - 1)
        frames = np.arange(first, last + 1)
        heard = _interpolated(targets, times, frames / rate)
        wanted = np.resize(heard, (model.estimated, len(frames)))
        if model.matched:
            names = [stand_in(name, has_bands=False) for name in model.matched]
            envelope = heard.sum(axis=0, keepdims=True) ** COMPRESSION
            wanted = np.vstack([wanted, contours(names, envelope, None, rate)])
        refitted = self.decoded[:, frames] + self.changes(frames, standardised(wanted))
        return _interpolated(refitted, frames / rate, times)

    def changes(self, frames: Ints, wanted: Floats) -> Floats:
        """Return what the refit adds to the side's first rows, given their targets.

        `frames` holds the indices of the frames. `wanted` and the result are (rows, frames).
        """
        lags, stiffness = len(self.model.lags), float(self.model.arrays["stiffness"])
        x = ridge.lagged(self._padded[frames[0] : frames[-1] + lags], lags)
        errors, gram = (wanted - self.decoded[: len(wanted), frames]).T, x @ x.T
        changes = np.zeros_like(errors)
        for block, rest in self.blocks(len(frames)):
            system = gram[np.ix_(rest, rest)] + stiffness * np.eye(len(rest))
            changes[block] = gram[np.ix_(block, rest)] @ np.linalg.solve(system, errors[rest])
        return changes.T

    def blocks(self, frames: int) -> Iterator[tuple[Ints, Ints]]:
        """Yield each block's frames, and the frames that are far enough from it to learn from."""
        lags = len(self.model.lags)
        for block in filter(len, np.array_split(np.arange(frames), _BLOCKS)):
            yield block, np.r_[: max(0, block[0] - lags), block[-1] + lags + 1 : frames]


def _interpolated(rows: Floats, times: Floats, new_times: Floats) -> Floats:
    return np.array([np.interp(new_times, times, row) for row in rows])
