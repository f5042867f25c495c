"""Compute the likelihood that a group of parts is the attended source.

The side information may have any number of rows. The parts' energies add up, so the likelihood of
any group follows from the inner product of each row with each part's energy.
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
# The other parts' energy has this weight, as energies are not compressed like envelopes.
_LEAK = 0.4
# The parts must add up, so they cannot be steadied. The side is therefore turned down only where
# its power exceeds this multiple of the usual power.
_BURST = 4
Z_CAP = 8.0  # Without this cap on z-scores, a near copy of the right part would outweigh the prior.


class CrossProducts(NamedTuple):
    """CrossProducts holds the sums over time from which the likelihood of any group follows.

    Each array may have an extra first axis, with one entry for each interval of about a second.
    """

    products: Floats  # (rows, K): each row's inner product with each candidate's energy
    spread: Floats  # (K, K): the products' covariance if the side were unrelated to the sound
    seconds: Floats

    def total(self, part: slice | Flags) -> "CrossProducts":
        """Add up the selected intervals along the first axis."""
        return CrossProducts(*(sums[part].sum(axis=0) for sums in self))

    def plus(self, other: "CrossProducts") -> "CrossProducts":
        """Add another period's sums to these sums."""
        return CrossProducts(*(a + b for a, b in zip(self, other, strict=True)))

    def mapped(self, shares: Floats) -> "CrossProducts":
        """Convert the sums to other candidates, which take (others, K) shares of these ones."""
        spread = shares @ self.spread @ shares.T
        return CrossProducts(self.products @ shares.T, spread, self.seconds)


class Weighed(NamedTuple):
    """Weighed holds the cross products, prepared for one assumed strength of the side."""

    products: Floats
    spread: Floats
    lifts: Floats  # (rows, K): the likelihood ratio that a row tracks a candidate
    expected_z: float  # the z-score that a true match is expected to reach
    z_cap: float


class Marginals(NamedTuple):
    """Marginals holds the posterior over groups, with the side's strength integrated out."""

    groups: Floats  # the probability that each group is attended
    strength: float  # the posterior mean of the side's strength


def whitened_side(side: Floats, frame_rate: float) -> Whitened:
    """Whiten a (rows, frames) side over time, and partly decorrelate its rows."""
    rows = steadied(side, frame_rate, _BURST)
    overlap = rows @ rows.T / rows.shape[1]
    return whitened(standardised(np.linalg.solve(overlap + np.eye(len(rows)), rows)), frame_rate)


def cross_products(
    side: Floats, energies: Sequence[Floats], borders: Ints, frame_rate: float, shape: Response
) -> list[CrossProducts]:
    """Sum the products of a (rows, frames) side with each (K, frames) set of energies.

    There is one sum for each interval between consecutive `borders`, which are frame numbers. Each
    modulation frequency is weighted by how well a side of this `shape` follows the attended source
    at that frequency.
    """
    white = whitened_side(side, frame_rate)
    rows = white.rows()
    gain = white.gain(shape.attended)
    parts = [slice(*ends) for ends in pairwise(borders)]

    def summed(raw: Floats) -> CrossProducts:
        heard = whitened(raw, frame_rate)
        energy = heard.rows(gain)
        # By Parseval's theorem, the Gram matrix of these rows is the products' covariance.
        chance = heard.rows(gain * white.colour)
        return CrossProducts(
            np.array([rows[:, part] @ energy[:, part].T for part in parts]),
            np.array([chance[:, part] @ chance[:, part].T for part in parts]),
            np.diff(borders) / frame_rate,
        )

    return list(map(summed, energies))


def posterior(sums: CrossProducts, groups: Floats) -> Marginals:
    """Return the probability that each of the (groups, K) `groups` is the attended source.

    One of the groups is assumed to be attended, and all have the same prior. The decoder's strength
    is unknown, so it is integrated out. No group is favoured if the strength is zero, or if the
    side follows all of the mixture equally.
    """
    hypotheses = np.vstack([groups, np.full(groups.shape[1], 0.5)])
    prior = np.r_[np.full(len(groups), (1 - UNSELECTIVE) / len(groups)), UNSELECTIVE]
    logs = [log_likelihoods(hypotheses, weigh(sums, strength, Z_CAP)) for strength in STRENGTHS]
    joint = softmax(logs + np.log(np.outer(STRENGTH_PRIOR, prior)))
    attended = joint[:, :-1].sum(axis=0) + joint[:, -1].sum() / len(groups)
    return Marginals(attended, float(STRENGTHS @ joint.sum(axis=1)))


@vectorised
def weigh(sums: CrossProducts, strength: float, z_cap: float) -> Weighed:
    """Prepare the sums for `log_likelihood`, assuming that the side has this strength.

    The strength is the z-score that a match reaches in one second. `z_cap` limits the z-scores.
    """
    m = strength * float(sums.seconds) ** 0.5
    deviations = np.sqrt(np.abs(np.diag(sums.spread)) + 1e-30)
    z = np.minimum(sums.products / deviations, z_cap)
    return Weighed(sums.products, sums.spread, np.exp(m * z - m**2 / 2), m, z_cap)


@vectorised
def log_likelihood(members: Floats, weighed: Weighed) -> float:
    """Return the log-likelihood that the attended source consists of the (K,) `members`.

    Among J rows, one is assumed to follow that source's envelope, with some leakage from the
    rest. A single row therefore always follows the envelope. Each other row is as likely to follow
    one of the source's candidates as to be noise.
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
    """Return the log-likelihood of each group, given (groups, K) memberships."""
    logs = np.empty(len(groups))
    for group in range(len(groups)):
        logs[group] = log_likelihood(groups[group], weighed)
    return logs


@vectorised
def _envelope_model(members: Floats, spread: Floats) -> tuple[float, float]:
    """Return the non-members' weight in the envelope, and the chance deviation of its products.

    Hearing is compressive, so the weight follows only the square root of the ratio between the two
    groups' levels.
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
