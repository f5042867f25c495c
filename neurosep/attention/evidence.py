"""How well the side follows each candidate, measured against what chance would give."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from neurosep.arrays import Flags, Floats, Ints, centred, divided, standardised
from neurosep.compiling import compiled, vectorised

# The z-score that a decoded row is expected to reach with what it tracks, in one second. It
# grows with the root of time. This is a correlation near 0.2 in a band a few hertz wide.
TYPICAL_STRENGTH = 0.5
# Listeners range from nothing to twice that, and a guide track lies far beyond.
_STRENGTHS = np.r_[0, np.linspace(0.05, 1, 20), 2, 4]
_STRENGTH_PRIOR = np.r_[0.15, np.full(20, 0.04), 0.03, 0.02]
_UNSELECTIVE = 0.02  # the prior for a side that follows the sound, but not the attention
_LEAK = 0.4  # real EEG decodes an ignored talker about this well, against the attended one
_Z_CAP = 8.0  # past this, a near copy of the right candidate would outvote the prior
_SMOOTHING_HZ = 0.5


class CrossProducts(NamedTuple):
    """Sums that add up over time. With a first axis, they are one for each second or so."""

    products: Floats  # (rows, K): each row's inner product with each candidate's energy
    spread: Floats  # (K, K): the products' covariance, were the side unrelated
    seconds: Floats

    def total(self, part: slice | Flags) -> "CrossProducts":
        return CrossProducts(*(sums[part].sum(axis=0) for sums in self))

    def plus(self, other: "CrossProducts") -> "CrossProducts":
        return CrossProducts(*(a + b for a, b in zip(self, other, strict=True)))

    def mapped(self, shares: Floats) -> "CrossProducts":
        """For other candidates, that take these (others, K) shares of each one's energy."""
        spread = shares @ self.spread @ shares.T
        return CrossProducts(self.products @ shares.T, spread, self.seconds)


class Evidence(NamedTuple):
    products: Floats
    spread: Floats
    lifts: Floats  # (rows, K): the likelihood ratio that a row tracks a candidate
    expected_z: float  # of a match


class Marginals(NamedTuple):
    groups: Floats  # the probability that each is attended
    strength: float  # the side's, as a mean


def whitened_side(side: Floats, frame_rate: float) -> Floats:
    """Flatten the side's spectrum, and halfway decorrelate its rows.

    A decoder's output is mostly noise, so its own spectrum says which rates to trust less.
    """
    rows = standardised(_flattened(standardised(side), frame_rate))
    overlap = rows @ rows.T / rows.shape[1]
    return standardised(np.linalg.solve(overlap + np.eye(len(rows)), rows))


def whitened_energy(energy: Floats, frame_rate: float) -> Floats:
    """Flatten the candidates' spectrum: slow swells are common to all sources."""
    return _flattened(centred(energy), frame_rate)


def cross_products(
    side: Floats, energies: Sequence[Floats], borders: Ints, frame_rate: float
) -> list[CrossProducts]:
    """For each (K, frames) set of energies, the sums with a (rows, frames) side between borders."""
    white = whitened_side(side, frame_rate)
    colour = np.sqrt(_smooth_power(fft.dct(white, norm="ortho"), frame_rate))
    parts = [slice(*ends) for ends in pairwise(borders)]

    def summed(raw: Floats) -> CrossProducts:
        energy = whitened_energy(raw, frame_rate)
        chance = fft.idct(fft.dct(energy) * colour)  # by Parseval, its Gram matrix is the spread
        return CrossProducts(
            np.array([white[:, part] @ energy[:, part].T for part in parts]),
            np.array([chance[:, part] @ chance[:, part].T for part in parts]),
            np.diff(borders) / frame_rate,
        )

    return list(map(summed, energies))


def posterior(sums: CrossProducts, groups: Floats) -> Marginals:
    """Which of the (groups, K) is attended, if one is and all are as likely a priori.

    The decoder's strength is not known, so it is integrated out. No group is favoured if it is
    zero, or if the side follows the whole mixture alike.
    """
    hypotheses = np.vstack([groups, np.full(groups.shape[1], 0.5)])
    prior = np.r_[np.full(len(groups), (1 - _UNSELECTIVE) / len(groups)), _UNSELECTIVE]
    logs = [_log_likelihoods(hypotheses, weigh(sums, strength)) for strength in _STRENGTHS]
    joint = softmax(logs + np.log(np.outer(_STRENGTH_PRIOR, prior)))
    attended = joint[:, :-1].sum(axis=0) + joint[:, -1].sum() / len(groups)
    return Marginals(attended, float(_STRENGTHS @ joint.sum(axis=1)))


@vectorised
def weigh(sums: CrossProducts, strength: float) -> Evidence:
    m = strength * float(sums.seconds) ** 0.5
    deviations = np.sqrt(np.abs(np.diag(sums.spread)) + 1e-30)
    z = np.minimum(sums.products / deviations, _Z_CAP)
    return Evidence(sums.products, sums.spread, np.exp(m * z - m**2 / 2), m)


@vectorised
def log_likelihood(members: Floats, evidence: Evidence) -> float:
    """Log-likelihood that the attended source is the candidates marked in `members`.

    One row in J is taken to follow that source's envelope, with a leak of the rest, so a single
    row always does. Each other row is as likely to follow one of its candidates as to be noise.
    """
    rows, candidates = evidence.products.shape
    leak, deviation = _envelope_model(members, evidence.spread)
    m = evidence.expected_z
    count = members.sum() + 1e-30
    total = 0.0
    for row in range(rows):
        product = lift = 0.0
        for k in range(candidates):
            product += (leak + (1 - leak) * members[k]) * evidence.products[row, k]
            lift += members[k] * evidence.lifts[row, k]
        z = product / deviation
        if rows == 1:
            return m * z - m * m / 2
        envelope = np.exp(m * min(z, _Z_CAP) - m * m / 2)
        total += np.log(envelope / rows + (1 - 1 / rows) * (1 + lift / count) / 2 + 1e-300)
    return total


@compiled
def _log_likelihoods(groups: Floats, evidence: Evidence) -> Floats:
    logs = np.empty(len(groups))
    for group in range(len(groups)):
        logs[group] = log_likelihood(groups[group], evidence)
    return logs


@vectorised
def _envelope_model(members: Floats, spread: Floats) -> tuple[float, float]:
    """The weight of the other candidates in the envelope, and its products' deviation by chance.

    Hearing is compressive, so only the root of the two groups' difference in level gets through.
    """
    inside = across = outside = 0.0
    for k, member in enumerate(members):
        with_members = with_all = 0.0
        for other in range(len(members)):
            with_members += members[other] * spread[k, other]
            with_all += spread[k, other]
        inside += member * with_members
        across += (1 - member) * with_members
        outside += (1 - member) * (with_all - with_members)
    leak = _LEAK * np.sqrt(np.sqrt(abs(inside) / (abs(outside) + 1e-30)))
    return leak, np.sqrt(abs(inside + 2 * leak * across + leak**2 * outside) + 1e-30)


@compiled
def running_likelihoods(by_second: CrossProducts, groups: Floats) -> Floats:
    """(seconds, groups): each group's log-likelihood, given all the seconds so far."""
    products = 0 * by_second.products[0]
    spread = 0 * by_second.spread[0]
    seconds = 0.0
    likelihoods = np.empty((len(by_second.seconds), len(groups)))
    for second, row in enumerate(likelihoods):
        products += by_second.products[second]
        spread += by_second.spread[second]
        seconds += by_second.seconds[second]
        so_far = weigh(CrossProducts(products, spread, seconds), TYPICAL_STRENGTH)
        for group in range(len(groups)):
            row[group] = log_likelihood(groups[group], so_far)
    return likelihoods


def shift_scores(
    side: Floats, energies: Sequence[Floats], frames: slice, frame_rate: float
) -> Floats:
    """Σⱼ log meanₖ exp(2zⱼₖ) at every circular shift of the side, over all sets' candidates."""
    energy = [each[:, frames] for each in energies]
    pooled = whitened_energy(np.vstack([*energy, energy[0].sum(axis=0)]), frame_rate)
    spectra = fft.rfft(pooled).conj()
    length = pooled.shape[1]
    scores = np.zeros(length)
    for row in fft.rfft(whitened_side(side[:, frames], frame_rate)):
        z = standardised(fft.irfft(row * spectra, length))
        scores += np.log(np.mean(np.exp(2 * z), axis=0))
    return scores


def p_value(scores: Floats) -> float:
    """The share of all shifts, zero included, that fit at least as well as zero."""
    return float(np.mean(scores >= scores[0]))


def _flattened(rows: Floats, frame_rate: float) -> Floats:
    # The cosine transform joins no end to the start, which would make a step there in every row.
    spectra = fft.dct(rows, norm="ortho")
    power = _smooth_power(spectra, frame_rate)
    floored = divided(power, power.max()) + 0.01
    return fft.idct(spectra / np.sqrt(floored), norm="ortho")


def _smooth_power(cosine_spectra: Floats, frame_rate: float) -> Floats:
    bins_per_hz = 2 * cosine_spectra.shape[1] / frame_rate
    return gaussian_filter1d(np.mean(cosine_spectra**2, axis=0), _SMOOTHING_HZ * bins_per_hz)
