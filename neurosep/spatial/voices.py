"""Tell talkers apart by their voices, wherever they sit.

A voice is modelled as a Gaussian over cepstra. One assignment of outputs to talkers is better than
another if it gives narrower Gaussians, and therefore a higher likelihood.
"""

from itertools import combinations

import numpy as np
from scipy import fft

from neurosep.arrays import Floats, Ints, divided
from neurosep.dsp.mel import mel_bank
from neurosep.dsp.stft import fast_length, magnitudes

# Swapping two outputs gains thousands of nats if the talkers really changed outputs, and about ten
# otherwise. However, one narrator who reads both streams in a changing tone can gain a few hundred.
SURE_NATS, FAIR_NATS = 600.0, 300.0
_STEPS_AHEAD = 48  # This is about 12 s, after which the talkers may have changed outputs again.
_WINDOW_SECONDS = 0.064
_FRAMES_PER_STEP = 8
_BANDS, _CEPSTRA, _TOP_HZ = 64, 24, 7000
TERMS = _CEPSTRA + 1
_PRIOR_FRAMES = 30  # This prior keeps a model of only a few words from being overconfident.
# A frame counts as speech above this share of both the mean level and the loudest output's level in
# that frame.
_SPEAKING = 0.03


def cepstral_moments(images: Floats, rate: int) -> tuple[Floats, int]:
    """Return the moments of each source's cepstra in each step, and a step's length in samples.

    `images` is (sources, samples, channels). The moments are (steps, sources, TERMS, TERMS). They
    are the sums of [1, c][1, c]ᵀ over the cepstra c of the frames that hold speech.
    """
    n_fft = fast_length(_WINDOW_SECONDS * rate)
    hop = n_fft // 2
    hz = np.fft.rfftfreq(n_fft, 1 / rate)
    # The lowest two bands are dropped, because they hold hum.
    bank = mel_bank(hz[hz <= _TOP_HZ], _BANDS + 2)[2:].astype(np.float32)
    peak = np.abs(images).max()
    spectra = (magnitudes(divided(image, peak), n_fft, hop, bank.shape[1]) for image in images)
    bands = np.array([bank @ spectrum**2 for spectrum in spectra])
    levels = bands.sum(axis=1)
    speaking = levels > _SPEAKING * np.maximum(levels.mean(), levels.max(axis=0))
    logs = np.log(bands + 1e-5 * levels[:, None] + 1e-20)
    cepstra = fft.dct(logs, axis=1, norm="ortho")[:, :TERMS].astype(np.float64)
    # A constant replaces the level, so that the moments also hold the count and the sums.
    cepstra[:, 0] = 1
    cepstra *= speaking[:, None]
    steps = cepstra.shape[2] // _FRAMES_PER_STEP
    by_step = cepstra[..., : steps * _FRAMES_PER_STEP].reshape(*cepstra.shape[:2], steps, -1)
    by_step = by_step.transpose(2, 0, 1, 3)
    return by_step @ by_step.mT, _FRAMES_PER_STEP * hop


def orders(known: Floats, moments: Floats, first_nats: float) -> Ints:
    """Return the output on which each talker is found in each step, as (steps, sources).

    `known` holds the talkers' (sources, TERMS, TERMS) moments so far. Two outputs are swapped from
    a step onwards if that gains more than SURE_NATS, or more than `first_nats` at the first step.
    """
    steps, sources = moments.shape[:2]
    order = np.tile(np.arange(sources), (steps, 1))
    needed = np.r_[first_nats, np.full(steps - 1, SURE_NATS)]
    pairs = list(combinations(range(sources), 2))
    for _ in range(2 * sources if pairs else 0):
        ordered = moments[np.arange(steps)[:, None], order]
        so_far = known + np.cumsum(ordered, axis=0)
        before = so_far - ordered
        after = so_far[np.minimum(np.arange(steps) + _STEPS_AHEAD, steps - 1)] - before
        costs = _cost(before[:, :, None] + after[:, None])  # (steps, talker, output)
        gains = [
            costs[:, a, a] + costs[:, b, b] - costs[:, a, b] - costs[:, b, a] for a, b in pairs
        ]
        pair, step = np.unravel_index(np.argmax(gains - needed), (len(pairs), steps))
        if gains[pair][step] <= needed[step]:
            break
        order[step:, pairs[pair]] = order[step:, pairs[pair][::-1]]
    return order


def _cost(moments: Floats) -> Floats:
    """Return the best Gaussian's negative log-likelihood for these moments, up to a constant."""
    count = moments[..., 0, 0]
    sums = moments[..., 0, 1:]
    means = sums / np.maximum(count, 1)[..., None]
    scatter = moments[..., 1:, 1:] - sums[..., None] * means[..., None, :]
    frames = count + _PRIOR_FRAMES
    covariance = (scatter + _PRIOR_FRAMES * np.eye(_CEPSTRA)) / frames[..., None, None]
    return frames * np.linalg.slogdet(covariance)[1] / 2
