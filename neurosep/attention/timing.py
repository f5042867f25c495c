"""Search for the side information's offset and drift, against all the sources together."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import logsumexp

from neurosep.arrays import Floats, Ints, divided, peak_offset
from neurosep.attention.evidence import Envelopes
from neurosep.attention.responses import STRENGTH_PRIOR, STRENGTHS, TYPICAL
from neurosep.attention.side import Side, Timing
from neurosep.compiling import vectorised
from neurosep.dsp.whitening import steadied, whitened

_MOST_OFFSET_SECONDS = 5  # A larger offset comes from a wrong trigger, and not from a clock.
# The drift is limited both as a share of the time and in seconds by the recording's end.
_MOST_DRIFT, _MOST_DRIFT_SECONDS = 0.06, 200
_OFFSET_PRIOR, _DRIFT_PRIOR = 0.1, 0.03  # the priors that there is any offset or any drift
STATED_PRIOR = (1 - _OFFSET_PRIOR) * (1 - _DRIFT_PRIOR)
_SMALL_SECONDS = 0.25  # Beyond this size, larger timing errors are less and less likely.
_HARMLESS_SECONDS = 0.04  # Different ways of framing an envelope differ by this much.
_BLOCK_SECONDS, _MOST_BLOCKS = 2, 300  # Drift within a block is neglected.
# Other timings are weighed in full only if they reach these odds against the stated timing.
_WORTH_A_LOOK = np.log(0.2)
_Z_GRID = np.r_[np.linspace(-8, 12, 201), np.geomspace(12.1, 2000, 100)]


class Proposed(NamedTuple):
    """Proposed holds the best timing that the search found, and the penalty for searching."""

    timing: Timing
    # Adding this to the timing's log-likelihood gives the log-likelihood of all the searched
    # timings together, weighted by their prior.
    log_price: float


def search(side: Side, envelopes: Envelopes) -> Proposed | None:
    """Return the likeliest other timing of a side with one row.

    The result is None if the stated timing is clearly better, or differs too little to matter.
    """
    frame_rate, frames = envelopes.frame_rate, len(envelopes.times)
    # Both are in frames. A drift is the error that has built up by the end, on top of the offset.
    offsets = _up_to(min(_MOST_OFFSET_SECONDS * frame_rate, frames / 2))
    drifts = _up_to(min(_MOST_DRIFT * frames, _MOST_DRIFT_SECONDS * frame_rate))
    z = _z_scores(side, envelopes, offsets, drifts)
    log_prior = np.add.outer(
        _log_prior(drifts / frame_rate, _DRIFT_PRIOR),
        _log_prior(offsets / frame_rate, _OFFSET_PRIOR),
    )
    log_likelihoods = _over_strengths(z, frames / frame_rate)
    log_posterior = log_likelihoods + log_prior
    stated = len(drifts) // 2, len(offsets) // 2
    log_stated = log_posterior[stated]
    log_posterior[stated] = -np.inf
    log_others = logsumexp(log_posterior)
    if not log_others - log_stated > _WORTH_A_LOOK:
        return None
    row, column = np.unravel_index(log_posterior.argmax(), log_posterior.shape)
    offset, drift = float(offsets[column]), float(drifts[row])
    if offset:
        offset += peak_offset(z[row], int(column))
    if max(abs(offset), abs(offset + drift)) < _HARMLESS_SECONDS * frame_rate:
        return None
    timing = Timing(offset / frame_rate, drift / frames)
    return Proposed(timing, float(log_others - log_likelihoods[row, column]))


def _up_to(most: float) -> Ints:
    return np.arange(-int(most), int(most) + 1)


def _log_prior(slips: Floats, of_any: float) -> Floats:
    """Return the log-prior of timing errors in seconds, of which the middle one is zero."""
    spread = (slips != 0) / (np.abs(slips) + _SMALL_SECONDS)
    return np.log(np.where(slips == 0, 1 - of_any, of_any * divided(spread, spread.sum())))


def _z_scores(side: Side, envelopes: Envelopes, offsets: Ints, drifts: Ints) -> Floats:
    """Return (drifts, offsets) z-scores for how well the side follows the sum of the sources.

    The sound is filtered by the typical response, which suits any side.
    """
    frame_rate, frames = envelopes.frame_rate, len(envelopes.times)
    heard = envelopes.heard
    sound = heard.rows(heard.gain(TYPICAL.attended)).sum(axis=0)
    reach = offsets[-1] + drifts[-1]
    times = np.arange(-reach, frames + reach) / frame_rate
    covered = side.covers(times)
    observed = np.zeros(len(times))
    white = whitened(steadied(side.at(times[covered]), frame_rate), frame_rate)
    observed[covered] = white.rows()[0]

    # Each block of the sound is correlated with the side at every lag that any timing gives it.
    size = max(round(_BLOCK_SECONDS * frame_rate), math.ceil(frames / _MOST_BLOCKS))
    spare = -frames % size
    blocks = np.pad(sound, (0, spare)).reshape(-1, size)
    around = sliding_window_view(np.pad(observed, (0, spare)), size + 2 * reach)[::size]
    length = fft.next_fast_len(around.shape[1], real=True)
    by_lag = fft.irfft(fft.rfft(around, length) * fft.rfft(blocks, length).conj(), length)
    centres = np.minimum(1, (np.arange(len(blocks)) + 0.5) * size / frames)
    first_lags = drifts[-1] + np.rint(np.outer(drifts, centres)).astype(np.int64)
    return divided(_summed(by_lag, first_lags, len(offsets)), np.linalg.norm(sound))


@vectorised
def _summed(by_lag: Floats, first_lags: Ints, offsets: int) -> Floats:
    """Sum (blocks, lags) correlations along the line of each drift, to give (drifts, offsets)."""
    sums = np.zeros((len(first_lags), offsets))
    for drift in range(len(first_lags)):
        for block, first in enumerate(first_lags[drift]):
            for offset in range(offsets):
                sums[drift, offset] += by_lag[block, first + offset]
    return sums


def _over_strengths(z: Floats, seconds: float) -> Floats:
    """Look up each z-score's log-likelihood ratio in a table, with the strength integrated out."""
    m = STRENGTHS[:, None] * np.sqrt(seconds)
    table = logsumexp(m * _Z_GRID - m**2 / 2, axis=0, b=STRENGTH_PRIOR[:, None])
    return np.interp(z, _Z_GRID, table)
