"""Decide whether the mixture holds a further source, beyond the given stems."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

from neurosep.arrays import Floats, divided
from neurosep.dsp.copies import RATE, slowed
from neurosep.dsp.segments import AudioStream, lay_out, share_threads
from neurosep.dsp.stft import magnitudes
from neurosep.separators.stems.images import HOP_SECONDS, images_of, side_by_side
from neurosep.threads import in_order

HOP = round(HOP_SECONDS * RATE)
_LARGE, _BEYOND_DOUBT = 0.005, 0.08  # as shares of the mixture's power
# Steady noise has no cell this many times over its bin's median, and babble has few.
_OVER_MEDIAN = 40
_MOSTLY = 0.35  # This share of the remainder must stand out. Babble and long echoes stay below it.
_TAIL = 0.8  # This share of a sound's power may still reverberate one hop later.


def leave_a_source(mixture: AudioStream, stems: Sequence[AudioStream], threads: int) -> bool:
    """Return whether the stems leave another source in the mixture.

    They do if, in any segment, much of the remainder stands out from steady noise and from the
    stems themselves.
    """
    slow = slowed(mixture)
    spans = lay_out(slow, HOP)
    top_hz = [min(stem.rate, RATE) / 2 for stem in stems]
    # Only the bins that every stem covers are compared.
    bins = int(0.9 * min(top_hz) * 2 * HOP / RATE)

    def measure(parts: tuple[Floats, ...]) -> tuple[float, float, float]:
        audio, *given = parts
        peak = float(np.abs(audio).max())
        audio = divided(audio, peak)
        explained = images_of(audio, given, top_hz, RATE, partial=True).sum(axis=0)
        whole, known, left = (powers(x)[:bins] for x in (audio, explained, audio - explained))
        ringing = lfilter([1 - _TAIL], [1, -_TAIL], known)
        apart = standing_out(left, np.maximum(known, ringing))
        return peak**2 * whole.sum(), peak**2 * left.sum(), peak**2 * apart

    workers, _ = share_threads(threads, len(spans))
    measured = in_order(measure, side_by_side(slow, stems, spans), workers)
    whole, left, apart = np.transpose(list(measured))
    is_clear = apart > np.minimum(_MOSTLY * left, _BEYOND_DOUBT * whole)
    return bool(np.any(is_clear & (apart > _LARGE * whole.mean())))


def powers(audio: Floats) -> Floats:
    """Return the (bins, frames) powers of (samples, channels) audio at the comparison rate."""
    return magnitudes(audio, 2 * HOP, HOP).astype(np.float64) ** 2


def standing_out(cells: Floats, masking: Floats | float = 0.0) -> float:
    """Return the total power in the (bins, frames) cells that exceed both noise and `masking`."""
    floor = _OVER_MEDIAN * np.median(cells, axis=1, keepdims=True)
    return float(cells.sum(where=cells > np.maximum(floor, masking)))
