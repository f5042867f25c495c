"""Compute each second's evidence for each source, from side information with one row.

After whitening, the side is modelled as white noise, plus a filtered copy of the attended source's
envelope, plus a weaker copy of the other sources' envelopes. A response specifies the filters and
the copy's strength m. If x is that copy at unit power and y is the side, the log-likelihood ratio
over noise alone is m·Σxy − m²·Σx²/2.

The sources' copies have a common part, which is present whichever source is attended. The common
part is a hint about the response, but it can be far too strong, as when earphones leak into the
electrodes. It is therefore regressed out of the side, and the sources are told apart only by the
differences between their copies.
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

COMPRESSION = 0.4  # The brain follows a sound's amplitude raised to this power.
_UNRELATED = 0.1  # the prior that the common part says nothing about the response to attention
_SILENT = -50.0  # the log-likelihood of a source that never makes a sound


@dataclass(frozen=True)
class Envelopes:
    """Envelopes holds each source's amplitude envelope through the whole recording."""

    levels: Floats  # (sources, frames)
    times: Floats  # (frames,), in seconds
    frame_rate: float
    bands: Floats | None = None  # (sources, mel bands, frames), if a decoder needs them

    @property
    def seconds(self) -> Ints:
        """The second of the recording in which each frame lies, as (frames,)."""
        return self.times.astype(int)

    @cached_property
    def heard(self) -> Whitened:
        """The compressed envelopes, steadied and whitened in the same way as the side.

        A soft talker then counts as much as a loud one, as is true in the brain.
        """
        return whitened(steadied(self.levels**COMPRESSION, self.frame_rate), self.frame_rate)


class Evidence(NamedTuple):
    """Evidence holds each second's log-likelihoods, for every response and attended source."""

    # (seconds, responses, sources): log-likelihood ratios against a side that is only noise
    log_likelihoods: Floats
    prior: Floats  # (responses,)
    log_common: float = 0.0  # the same ratio for the common part, over the whole recording


def weigh_envelope(
    side: Floats, covered: Flags, envelopes: Envelopes, responses: Responses
) -> Evidence:
    """Compute the evidence from a (1, frames) side that is sampled at the envelopes' times.

    Only the `covered` frames count. The result has one response for each shape at each of
    STRENGTHS, with the strength varying fastest.
    """
    frame_rate = envelopes.frame_rate
    white = whitened(steadied(side, frame_rate), frame_rate)
    # The frames that are not covered are constant, so whitening made the others too strong.
    observed = white.rows() * covered * np.sqrt(covered.mean())
    heard = envelopes.heard
    copies = np.array([_predicted(heard, x, white.colour, frame_rate) for x in responses.shapes])
    return weigh_copies(observed, copies[:, :, None] * covered, envelopes, responses.prior)


def weigh_copies(observed: Floats, copies: Floats, envelopes: Envelopes, prior: Floats) -> Evidence:
    """Compare a whitened (rows, frames) side with its prediction for each attended source.

    The predictions, or `copies`, are (shapes, sources, rows, frames). They are scaled so that
    Σx² = 1 in an average second. The `prior` is (shapes, STRENGTHS).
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
    """Return log-likelihood ratios from Σxy and Σx², with a new last axis for STRENGTHS."""
    return STRENGTHS * products[..., None] - STRENGTHS**2 * powers[..., None] / 2


def _by_second(values: Floats, seconds: Ints) -> Floats:
    """Sum (shapes, sources, frames) within each second, to give (seconds, shapes, sources)."""
    sums = [[np.bincount(seconds, row) for row in rows] for rows in values]
    return np.moveaxis(np.array(sums), 2, 0)


def _predicted(heard: Whitened, shape: Response, colour: Floats, frame_rate: float) -> Floats:
    """Predict the side for each attended source, as (sources, frames) with Σx² = 1 per second."""
    attended = heard.rows(colour * heard.gain(shape.attended))
    ignored = heard.rows(colour * heard.gain(shape.ignored))
    copies = attended + ignored.sum(axis=0) - ignored
    return divided(copies, np.sqrt(frame_rate * np.mean(copies**2, axis=1, keepdims=True)))
