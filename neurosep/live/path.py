"""The audio path applies one filter, fades to the next, and limits the result. It never waits."""

import numpy as np

from neurosep.arrays import Floats
from neurosep.compiling import compiled
from neurosep.live.convolution import Convolver, partitioned
from neurosep.live.layout import Layout

_HEADROOM = 1.41  # just under 3 dB
_RELEASE_SECONDS = 0.05  # the time constant of the input's peak, and of the limiter's gain


class AudioPath:
    """An AudioPath filters the target out of its inputs.

    The inputs are the mixture's channels, and then the channels of any stems.
    """

    def __init__(self, layout: Layout, inputs: int) -> None:
        self._convolver = Convolver(inputs, layout.block, layout.most_taps, layout.step)
        self.passing = partitioned(layout.passing(inputs), layout.block)
        self.filter = self._outgoing = self.passing
        self._fade = np.hanning(layout.tick + 1)[layout.tick // 2 :, None].astype(np.float32)
        self._faded = len(self._fade)  # samples of the fade that have been played
        self._look_ahead = layout.look_ahead
        self._delay = np.zeros((layout.look_ahead + layout.step, layout.channels), np.float32)
        self._release = float(np.exp(-1 / (_RELEASE_SECONDS * layout.rate)))
        self._limiter = np.array([0.0, 1.0])  # the input's recent peak, and the gain

        # Load the compiled code now, and not in the first block that needs it.
        spare = Convolver(inputs, layout.block, layout.most_taps, layout.step)
        spare.push(np.zeros((layout.block, inputs), np.float32))
        silence = spare.filtered(self.passing).copy()
        _limit(silence, silence, self._release, self._limiter)

    @property
    def is_fading(self) -> bool:
        """Say whether the fade from the previous filter is still going on."""
        return self._faded < len(self._fade)

    def fade_to(self, parts: Floats) -> None:
        """Fade to a `partitioned` filter over half a tick. The previous fade must have ended."""
        self._outgoing, self.filter = self.filter, parts
        self._faded = 0

    def process(self, samples: Floats) -> tuple[Floats, Floats]:
        """Filter up to one step of (samples, inputs), and return the mixture and the target.

        Both are (samples, channels), and both are delayed by the look-ahead.
        """
        count, channels = len(samples), self._delay.shape[1]
        self._delay[self._look_ahead :][:count] = samples[:, :channels]
        mixture = self._delay[:count].copy()
        self._delay[: self._look_ahead] = self._delay[count:][: self._look_ahead]

        self._convolver.push(samples)
        target = self._filtered(self.filter, mixture)
        if self.is_fading:
            share = self._fade[self._faded :][:count]
            change = self._filtered(self._outgoing, mixture) - target
            target[: len(share)] += share * change[: len(share)]
            self._faded += count
        _limit(target, mixture, self._release, self._limiter)
        return mixture, target

    def _filtered(self, parts: Floats, mixture: Floats) -> Floats:
        return (mixture if parts is self.passing else self._convolver.filtered(parts)).copy()


@compiled
def _limit(target: Floats, mixture: Floats, release: float, state: Floats) -> None:
    """Keep the target within the headroom of the mixture's recent peak, in place.

    All channels share one gain, so that no talker seems to move.
    """
    peak, gain = state[0], state[1]
    for t in range(len(target)):
        peak = release * peak if peak > 1e-30 else 0.0  # Denormal numbers are slow.
        loudest = 0.0
        for channel in range(target.shape[1]):
            if not np.isfinite(target[t, channel]):
                target[t, channel] = mixture[t, channel]
            peak = max(peak, abs(mixture[t, channel]))
            loudest = max(loudest, abs(target[t, channel]))
        gain = 1 - release * (1 - gain)
        if gain * loudest > _HEADROOM * peak:
            gain = _HEADROOM * peak / loudest
        for channel in range(target.shape[1]):
            target[t, channel] *= gain
    state[0], state[1] = peak, gain
