"""The likelihood that a group of parts is the attended source, for a side of any number of rows.

Parts add up, so all of it comes from each row's inner product with each part's energy.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from neurosep.arrays import Flags, Floats, Ints, standardised
from neurosep.attention.responses import STRENGTH_PRIOR, STRENGTHS
from neurosep.compiling import compiled, vectorised
from neurosep.decoding.response import Response
from neurosep.dsp.whitening import Whitened, steadied, whitened

UNSELECTIVE = 0.03  # the prior for a side that follows the sound, but not the attention
_LEAK = 0.4  # of the other parts' energy, which is not compressed as an envelope's is
_BURST = 4  # parts must add up, so they cannot be steadied, and the side only where it is far out
Z_CAP = 8.0  # past this, a near copy of the right part would outvote the prior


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


class Weighed(NamedTuple):
    products: Floats
    spread: Floats
    lifts: Floats  # (rows, K): the likelihood ratio that a row tracks a candidate
    expected_z: float  # of a match
    z_cap: float


class Marginals(NamedTuple):
    groups: Floats  # the probability that each is attended
    strength: float  # the side's, as a mean


def whitened_side(side: Floats, frame_rate: float) -> Whitened:
    """Flatten a (rows, frames) side's spectrum, and halfway decorrelate its rows."""
    rows = steadied(side, frame_rate, _BURST)
    overlap = rows @ rows.T / rows.shape[1]
    return whitened(standardised(np.linalg.solve(overlap + np.eye(len(rows)), rows)), frame_rate)


def cross_products(
    side: Floats, energies: Sequence[Floats], borders: Ints, frame_rate: float, shape: Response
) -> list[CrossProducts]:
    """For each (K, frames) set of energies, the sums with a (rows, frames) side between borders.

    Each rate counts as far as a side of this `shape` follows the attended source at it.
    """
    white = whitened_side(side, frame_rate)
    rows = white.rows()
    gain = white.gain(shape.attended)
    parts = [slice(*ends) for ends in pairwise(borders)]

    def summed(raw: Floats) -> CrossProducts:
        heard = whitened(raw, frame_rate)
        energy = heard.rows(gain)
        chance = heard.rows(gain * white.colour)  # by Parseval, its Gram matrix is the spread
        return CrossProducts(
            np.array([rows[:, part] @ energy[:, part].T for part in parts]),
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
    prior = np.r_[np.full(len(groups), (1 - UNSELECTIVE) / len(groups)), UNSELECTIVE]
    logs = [log_likelihoods(hypotheses, weigh(sums, strength, Z_CAP)) for strength in STRENGTHS]
    joint = softmax(logs + np.log(np.outer(STRENGTH_PRIOR, prior)))
    attended = joint[:, :-1].sum(axis=0) + joint[:, -1].sum() / len(groups)
    return Marginals(attended, float(STRENGTHS @ joint.sum(axis=1)))


@vectorised
def weigh(sums: CrossProducts, strength: float, z_cap: float) -> Weighed:
    m = strength * float(sums.seconds) ** 0.5
    deviations = np.sqrt(np.abs(np.diag(sums.spread)) + 1e-30)
    z = np.minimum(sums.products / deviations, z_cap)
    return Weighed(sums.products, sums.spread, np.exp(m * z - m**2 / 2), m, z_cap)


@vectorised
def log_likelihood(members: Floats, weighed: Weighed) -> float:
    """Log-likelihood that the attended source is the candidates marked in `members`.

    One row in J is taken to follow that source's envelope, with a leak of the rest, so a single
    row always does. Each other row is as likely to follow one of its candidates as to be noise.
    """
    rows, candidates = weighed.products.shape
    leak, deviation = _envelope_model(members, weighed.spread)
    m = weighed.expected_z
    count = members.sum() + 1e-30
    total = 0.0
    for row in range(rows):
        product = lift = 0.0
        for k in range(candidates):
            product += (leak + (1 - leak) * members[k]) * weighed.products[row, k]
            lift += members[k] * weighed.lifts[row, k]
        z = product / deviation
        if rows == 1:
            return m * z - m * m / 2
        envelope = np.exp(m * min(z, weighed.z_cap) - m * m / 2)
        total += np.log(envelope / rows + (1 - 1 / rows) * (1 + lift / count) / 2 + 1e-300)
    return total


@compiled
def log_likelihoods(groups: Floats, weighed: Weighed) -> Floats:
    logs = np.empty(len(groups))
    for group in range(len(groups)):
        logs[group] = log_likelihood(groups[group], weighed)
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
