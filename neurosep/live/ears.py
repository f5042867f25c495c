"""The last stage before the listener's ears bounds the peak and the loudness of what is played."""

import numpy as np

from neurosep.arrays import Floats
from neurosep.compiling import compiled

_POWER_SECONDS = 0.007  # the time constant of the measured powers
_RETURN_SECONDS = 0.3  # that of the steering's return, after it was too loud
_RELEASE_SECONDS = 0.05  # that of the gain which keeps the peaks within full scale
# As the steered sound's power rises through these multiples of the input's, it gives way to the
# mixture. Both are under 2, which leaves room for the lag of the measurement.
_LOUDER, _TOO_LOUD = 1.5, 1.8
_LEAST_TRUST = -1000.0  # From here, the steering starts to return after two seconds.
# A filter rings on into a pause. That does no harm so far below the input's recent power.
_FAINT = 0.005


class EarGuard:
    """The guard keeps the output within full scale, and within 3 dB of the input's loudness."""

    def __init__(self, rate: int, channels: int) -> None:
        self._decays = np.exp(
            -1 / (rate * np.array([_POWER_SECONDS, _RETURN_SECONDS, _RELEASE_SECONDS]))
        )
        self._state = np.array([0.0, 0.0, 0.0, 1.0, 1.0])
        silence = np.zeros((1, channels), np.float32)
        self.limit(silence, silence)  # Load the compiled code now, and not in the first block.

    def limit(self, played: Floats, mixture: Floats) -> None:
        """Make the (samples, channels) to be played safe, in place."""
        _guard(played, mixture, self._decays, self._state)


@compiled
def _guard(played: Floats, mixture: Floats, decays: Floats, state: Floats) -> None:
    """Treat all channels alike, so that no talker seems to move."""
    mixture_power, steered_power, recent_power, trust, gain = state
    for t in range(len(played)):
        # The constant keeps out denormal numbers, which are slow.
        mixture_power = decays[0] * mixture_power + 1e-30
        steered_power = decays[0] * steered_power + 1e-30
        for channel in range(played.shape[1]):
            mixture_power += np.float64(mixture[t, channel]) ** 2
            steered_power += np.float64(played[t, channel]) ** 2
        recent_power = max(decays[1] * recent_power, mixture_power)
        ratio = steered_power / max(mixture_power, _FAINT * recent_power)
        allowed = (_TOO_LOUD - ratio) / (_TOO_LOUD - _LOUDER)
        # This goes below 0, so the further the sound was too loud, the longer the mixture stays.
        trust = min(1 - decays[1] * (1 - trust), max(allowed, _LEAST_TRUST))
        share = max(trust, 0.0)
        peak = 0.0
        for channel in range(played.shape[1]):
            played[t, channel] = share * played[t, channel] + (1 - share) * mixture[t, channel]
            peak = max(peak, abs(played[t, channel]))
        gain = min(1 - decays[2] * (1 - gain), 1 / max(peak, 1.0))
        for channel in range(played.shape[1]):
            played[t, channel] *= gain
    state[:] = mixture_power, steered_power, recent_power, trust, gain
