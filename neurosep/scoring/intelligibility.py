"""Compute STOI (Taal et al., 2011) and extended STOI (Jensen and Taal, 2016) with pystoi."""

import threading
import warnings

import numpy as np
import pystoi
from pystoi.stoi import FS
from pystoi.utils import resample_oct

from neurosep.arrays import Floats
from neurosep.dsp.segments import AudioStream, cut
from neurosep.dsp.streaming import mixed_down

# Longer sounds are scored in parts, as pystoi holds some thirty copies of its spectrogram.
_MOST_SECONDS = 300
_LEAST_SECONDS = 0.4  # STOI compares stretches of 384 ms.
_TOO_LITTLE_SPEECH = 1e-5  # pystoi returns this value when there is too little speech.
_SEEDING = threading.Lock()

warnings.filterwarnings("ignore", "Not enough STFT frames", module="pystoi")


def intelligibility(reference: AudioStream, estimate: AudioStream) -> tuple[float, float] | None:
    """Return the STOI and the extended STOI of the sounds' mono mix-downs.

    Return None if the reference has too little sound to score. A long recording is cut into equal
    parts, and the scores are the means over the parts.
    """
    if reference.duration < _LEAST_SECONDS:
        return None
    reference, estimate = mixed_down(reference), mixed_down(estimate)
    count = int(np.ceil(reference.duration / _MOST_SECONDS))
    borders = np.linspace(0, reference.samples, count + 1).astype(int)
    parts = list(map(range, borders[:-1], borders[1:]))
    scores = []
    for pair in zip(cut(reference.blocks(), parts), cut(estimate.blocks(), parts), strict=True):
        clean, heard = (part[:, 0].astype(np.float64) for part in pair)
        if not clean.any():
            continue
        if reference.rate != FS:  # Resample as pystoi would, but only once for both scores.
            clean, heard = (resample_oct(x, FS, reference.rate) for x in (clean, heard))
        plain = pystoi.stoi(clean, heard, FS)
        if plain != _TOO_LITTLE_SPEECH:
            scores.append((plain, _extended(clean, heard) if heard.any() else 0.0))
    if not scores:
        return None
    plain, extended = np.mean(scores, axis=0)
    return float(plain), float(extended)


def _extended(clean: Floats, heard: Floats) -> float:
    """Return the extended STOI, with NumPy's global random state seeded to make it repeatable.

    pystoi adds random noise to avoid a division by zero, and in silence that noise is all it sees.
    """
    with _SEEDING:
        state = np.random.get_state()
        np.random.seed(0)
        try:
            return float(pystoi.stoi(clean, heard, FS, True))
        finally:
            np.random.set_state(state)
