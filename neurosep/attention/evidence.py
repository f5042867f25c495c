"""Each second's evidence for each source, from a side of one row.

With both spectra flattened, the side is white noise plus a filtered copy of the attended source's
envelope, and a weaker one of the others'. A response gives the filters and the copy's strength m.
If x is that copy at unit power, and y the side, the log-likelihood ratio over noise alone is
m·Σxy − m²·Σx²/2.

The copies have a part in common, which is there whoever is attended. It hints at the response, but
can be far too strong, as when earphones leak into the electrodes. So it is taken out of the side,
and sources are told apart only by how their copies differ.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from neurosep.arrays import Flags, Floats, Ints, divided
from neurosep.attention.responses import STRENGTHS, Responses
from neurosep.decoding.response import Response
from neurosep.dsp.whitening import Whitened, steadied, whitened

COMPRESSION = 0.4  # the power of a sound's amplitude that the brain follows
_UNRELATED = 0.1  # the prior that the common part says nothing of the response to attention
_SILENT = -50.0  # the log-likelihood of a source that never makes a sound


@dataclass(frozen=True)
class Envelopes:
    """Of the sources, through the whole recording."""

    levels: Floats  # (sources, frames)
    times: Floats  # (frames,), in seconds
    frame_rate: float
    bands: Floats | None = None  # (sources, mel bands, frames), if a decoder needs them

    @property
    def seconds(self) -> Ints:
        """(frames,): the second in which each lies."""
        return self.times.astype(int)

    @cached_property
    def heard(self) -> Whitened:
        """Treated as the side is. So a soft talker counts as a loud one does, as in the brain."""
        return whitened(steadied(self.levels**COMPRESSION, self.frame_rate), self.frame_rate)


class Evidence(NamedTuple):
    log_likelihoods: Floats  # (seconds, responses, sources), over a side that is only noise
    prior: Floats  # (responses,)
    log_common: float = 0.0  # the same ratio for the common part, over the whole recording


def weigh_envelope(
    side: Floats, covered: Flags, envelopes: Envelopes, responses: Responses
) -> Evidence:
    """Weigh a (1, frames) side at the envelopes' times, of which the `covered` ones count.

    The responses of the result are each shape at each of STRENGTHS in turn.
    """
    frame_rate = envelopes.frame_rate
    white = whitened(steadied(side, frame_rate), frame_rate)
    # The frames that do not count are flat, so whitening has made the others too strong.
    observed = white.rows() * covered * np.sqrt(covered.mean())
    heard = envelopes.heard
    copies = np.array([_predicted(heard, x, white.colour, frame_rate) for x in responses.shapes])
    return weigh_copies(observed, copies[:, :, None] * covered, envelopes, responses.prior)


def weigh_copies(observed: Floats, copies: Floats, envelopes: Envelopes, prior: Floats) -> Evidence:
    """Compare white (rows, frames) with what they would hold, were each source attended.

    The `copies` are (shapes, sources, rows, frames), with Σx² = 1 in a mean second. The `prior` is
    over (shapes, STRENGTHS).
    """
    seconds = np.tile(envelopes.seconds, len(observed))
    observed, copies = observed.ravel(), copies.reshape(*copies.shape[:2], -1)

    common = copies.mean(axis=1)
    hints = _log_ratios(common @ observed, np.sum(common**2, axis=1))
    log_common = float(logsumexp(hints, b=prior))
    hinted = prior * np.exp(np.minimum(hints - log_common, 700))
    prior = (1 - _UNRELATED) * hinted + _UNRELATED * prior

    rest = observed - np.linalg.lstsq(common.T, observed, rcond=1e-6)[0] @ common
    differences = copies - common[:, None]
    products = _by_second(differences * rest, seconds)
    powers = _by_second(differences**2, seconds)
    ratios = _log_ratios(products, powers).swapaxes(2, 3)  # (seconds, shapes, strengths, sources)
    ratios = ratios.reshape(len(ratios), prior.size, -1)
    is_silent = ~envelopes.levels.any(axis=1)
    return Evidence(ratios + _SILENT * is_silent, prior.ravel(), log_common)


def _log_ratios(products: Floats, powers: Floats) -> Floats:
    """From Σxy and Σx², with a last axis for STRENGTHS."""
    return STRENGTHS * products[..., None] - STRENGTHS**2 * powers[..., None] / 2


def _by_second(values: Floats, seconds: Ints) -> Floats:
    """From (shapes, sources, frames) to sums of (seconds, shapes, sources)."""
    sums = [[np.bincount(seconds, row) for row in rows] for rows in values]
    return np.moveaxis(np.array(sums), 2, 0)


def _predicted(heard: Whitened, shape: Response, colour: Floats, frame_rate: float) -> Floats:
    """(sources, frames): the side were each source attended, with Σx² = 1 in a mean second."""
    attended = heard.rows(colour * heard.gain(shape.attended))
    ignored = heard.rows(colour * heard.gain(shape.ignored))
    copies = attended + ignored.sum(axis=0) - ignored
    return divided(copies, np.sqrt(frame_rate * np.mean(copies**2, axis=1, keepdims=True)))
