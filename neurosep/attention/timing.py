"""Searching for a side's offset and drift, against the sound of all the sources together."""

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

_MOST_OFFSET_SECONDS = 5  # a larger slip is a wrong trigger, and no clock's fault
_MOST_DRIFT, _MOST_DRIFT_SECONDS = 0.06, 200  # as a share of the time, and by the recording's end
_OFFSET_PRIOR, _DRIFT_PRIOR = 0.1, 0.03  # that there is any
STATED_PRIOR = (1 - _OFFSET_PRIOR) * (1 - _DRIFT_PRIOR)
_SMALL_SECONDS = 0.25  # past this, a slip is the less likely the larger it is
_HARMLESS_SECONDS = 0.04  # ways of framing an envelope differ by as much
_BLOCK_SECONDS, _MOST_BLOCKS = 2, 300  # within a block, drift is neglected
_WORTH_A_LOOK = np.log(0.2)  # odds against the stated timing
_Z_GRID = np.r_[np.linspace(-8, 12, 201), np.geomspace(12.1, 2000, 100)]


class Proposed(NamedTuple):
    timing: Timing
    # Added to its log-likelihood, this gives that of all the timings searched, with their prior.
    log_price: float


def search(side: Side, envelopes: Envelopes) -> Proposed | None:
    """The likeliest timing of a one-row side, unless the stated one is plainly better."""
    frame_rate, frames = envelopes.frame_rate, len(envelopes.times)
    # Both in frames. A drift is what has slipped by the end, on top of the offset.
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
    """Over slips in seconds, of which the middle one is none."""
    spread = (slips != 0) / (np.abs(slips) + _SMALL_SECONDS)
    return np.log(np.where(slips == 0, 1 - of_any, of_any * divided(spread, spread.sum())))


def _z_scores(side: Side, envelopes: Envelopes, offsets: Ints, drifts: Ints) -> Floats:
    """(drifts, offsets): how well the side follows the sound, by a filter that suits any side."""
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
    """(drifts, offsets): (blocks, lags) added up along the line of each drift."""
    sums = np.zeros((len(first_lags), offsets))
    for drift in range(len(first_lags)):
        for block, first in enumerate(first_lags[drift]):
            for offset in range(offsets):
                sums[drift, offset] += by_lag[block, first + offset]
    return sums


def _over_strengths(z: Floats, seconds: float) -> Floats:
    """The log-likelihood ratio of each z-score, at any strength. It is read off a table."""
    m = STRENGTHS[:, None] * np.sqrt(seconds)
    table = logsumexp(m * _Z_GRID - m**2 / 2, axis=0, b=STRENGTH_PRIOR[:, None])
    return np.interp(z, _Z_GRID, table)
