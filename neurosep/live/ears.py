"""Limit the peak and the loudness of what is played, as the last stage before the listener."""

import numpy as np

from neurosep.arrays import Floats
from neurosep.compiling import compiled

_POWER_SECONDS = 0.007  # the time constant of the measured powers
_RETURN_SECONDS = 0.3  # the time constant with which steering returns after being too loud
_RELEASE_SECONDS = 0.05  # the time constant of the gain that keeps peaks within full scale
# The steered sound fades to the mixture as its power rises from the first to the second of these
# multiples of the input's power. Both are under 2 (3 dB), which leaves room for the lag of the
# measurement.
_LOUDER, _TOO_LOUD = 1.5, 1.8
_LEAST_TRUST = -1000.0  # From here, the steering starts to return after two seconds.
# A filter rings on into a pause. Ringing below this share of the input's recent power is harmless.
_FAINT = 0.005


class EarGuard:
    """The guard keeps the output within full scale, and at most 3 dB louder than the input."""

    def __init__(self, rate: int, channels: int) -> None:
        self._decays = np.exp(
            -1 / (rate * np.array([_POWER_SECONDS, _RETURN_SECONDS, _RELEASE_SECONDS]))
        )
        self._state = np.array([0.0, 0.0, 0.0, 1.0, 1.0])
        silence = np.zeros((1, channels), np.float32)
        self.limit(silence, silence)  # Load the compiled code now, and not in the first block.

    def limit(self, played: Floats, mixture: Floats) -> None:
        """Limit `played` in place, by comparing it with `mixture`. Both are (samples, channels)."""
        _guard(played, mixture, self._decays, self._state)


@compiled
def _guard(played: Floats, mixture: Floats, decays: Floats, state: Floats) -> None:
    """Limit all channels with the same gains, so that no talker seems to move."""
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
        # Trust can go below 0, so the mixture stays for longer after a larger excess.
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
