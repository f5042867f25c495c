"""Cluster the cells at a sound's onsets by direction, as those cells hold little echo or noise.

A quarter of the cells are held out, to test how many clusters there really are.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from neurosep.arrays import Flags, Floats, correlations, divided, interpolated, log_range, unit_rows
from neurosep.dsp.stft import stft
from neurosep.spatial import angular, directions, products
from neurosep.spatial.directions import Direction
from neurosep.spatial.unmixing import PROBE_RATE

_N_FFT, _HOP = 1024, 512
# These bins cover 100 to 3600 Hz, and are spaced more closely at low frequencies.
_BINS = np.unique(np.geomspace(205, 653, 200).astype(int)) - 192
_MOST_DIMENSIONS = 3
_KEPT = 0.3  # This share of the cells counts as onsets.
# An echo keeps this share of its power after one hop, so 1 / e is left after 0.1 s.
_ECHO_DECAY = 0.53
_FRAMES_IN_A_SYLLABLE, _FRAMES_IN_A_BLOCK = 4, 8
_STARTS, _ITERATIONS = 2, 20
# Subtracting the means lowers a correlation by this value divided by the number of blocks.
_CENTRING_BIAS = 0.3
_DRIFT_LAGS = (2, 3)  # These lags are in blocks. At a lag of one, the same syllable would count.


class Clusters(NamedTuple):
    """Clusters describes how well a given number of clusters explains a stretch."""

    held_out: float  # the mean log-likelihood of a held-out cell, per dimension
    unison: float  # the highest correlation between two clusters' envelopes
    share: float  # the faintest cluster's power, relative to an equal share
    # Each cluster has a share of the cells in its own best moments. This is the lowest such share.
    lead: float
    dynamics: float  # the log-ratio of loud to soft moments, for the steadiest cluster
    drift: float  # the correlation of the residual directions with those about a second later
    directions: list[Direction]


class Onsets:
    """Onsets selects the onset cells of a stretch, so that they can be clustered by direction.

    `audio` is (samples, channels) at PROBE_RATE, and has `dimensions` independent channels.
    """

    def __init__(self, audio: Floats, dimensions: int) -> None:
        self._spectrum = stft(audio, _N_FFT, _HOP, _BINS[-1] + 1)[_BINS]
        self._dimensions = min(dimensions, _MOST_DIMENSIONS)
        whiten, _ = products.whitening(products.covariances(self._spectrum), self._dimensions)
        self._cells = products.directions(products.outer_products(self._spectrum, whiten))
        self._powers = np.sum(np.abs(self._spectrum) ** 2, axis=1)
        self._kept = _setting_in(self._powers)
        bins, frames = map(np.arange, self._kept.shape)
        tiles = bins[:, None] // 8 + frames // _FRAMES_IN_A_BLOCK
        self._held_out = self._kept & (tiles % 4 == 0)

    def clustered(self, count: int) -> Clusters:
        """Fit `count` clusters to the onsets, and measure how well they explain the stretch."""
        all_masks, densities = angular.classify(self._cells, self._fitted(count))
        masks = all_masks * self._kept[:, None]
        held_out = divided(np.log(densities[self._held_out]).sum(), self._held_out.sum())
        powers = np.einsum("fst,ft->s", masks, self._powers)
        onsets = _by_syllable(self._envelopes(masks))
        presence = _by_syllable(masks.sum(axis=0))
        presence /= presence.sum(axis=0) + 5  # A moment with only a few cells proves nothing.
        envelopes = uniform_filter1d(self._envelopes(all_masks), 2)
        spectra = (self._spectrum * np.sqrt(mask)[:, None] for mask in masks.swapaxes(0, 1))
        hz = _BINS * PROBE_RATE / _N_FFT
        return Clusters(
            held_out=float(held_out) / (self._dimensions - 1),
            unison=float(np.max(correlations(onsets, onsets) - 2 * np.eye(count))),
            share=float(count * divided(powers.min(), powers.sum())),
            lead=float(np.sort(presence)[:, -10:].mean(axis=1).min()),
            dynamics=float(log_range(envelopes, 0.25, 0.95).min()),
            drift=self._drift(masks),
            directions=[directions.of_covariances(products.covariances(x), hz) for x in spectra],
        )

    def _fitted(self, count: int) -> angular.Clustered:
        bins, _, frames = self._cells.shape
        cells = self._cells * (self._kept & ~self._held_out)[:, None]
        weights = np.full(bins, 1 / bins, np.float32)
        if count == 1:
            return angular.fit(cells, weights, np.ones((1, frames)), 4)
        syllables = (np.arange(frames) + 0.5) / _FRAMES_IN_A_SYLLABLE - 0.5
        extra_axes = range(1 if count == 2 else _STARTS)
        starts = (_corners(self._simplex[:, : count - 1 + extra], count) for extra in extra_axes)
        fits = (
            angular.fit(cells, weights, interpolated(x, syllables), _ITERATIONS) for x in starts
        )
        return max(fits, key=lambda fit: fit.log_likelihood)

    @cached_property
    def _simplex(self) -> Floats:
        """Each syllable's pattern of directions on the principal axes, as (syllables, axes).

        The points fill a simplex. Single talkers are at its corners, and moments with several
        talkers lie between the corners (Laufer-Goldshtein, Talmon and Gannot, 2018).
        """
        departures = self._departures(self._kept[:, None].astype(np.float32))
        cells = _summed(self._kept.sum(axis=0, dtype=np.float32), _FRAMES_IN_A_SYLLABLE)
        patterns = _summed(departures, _FRAMES_IN_A_SYLLABLE).reshape(-1, len(cells))
        patterns = divided(patterns, cells + 0.3 * cells.mean())
        likeness = patterns.T @ patterns
        np.fill_diagonal(likeness, 0)  # The diagonal holds each syllable's own noise.
        variances, axes = np.linalg.eigh(likeness)
        return (axes * np.maximum(variances, 0) ** 0.25)[:, ::-1]

    def _envelopes(self, masks: Floats) -> Floats:
        """Return the clusters' (clusters, frames) envelopes, with all bins weighted equally."""
        levels = divided(self._powers, self._powers.mean(axis=1, keepdims=True))
        return np.sqrt(np.einsum("fst,ft->st", masks, levels))

    def _drift(self, masks: Floats) -> float:
        left = self._departures(masks)
        sums = _summed(left, _FRAMES_IN_A_BLOCK)
        counts = _summed(self._kept.astype(np.float32), _FRAMES_IN_A_BLOCK)
        lagged = sum(np.vdot(sums[..., lag:], sums[..., :-lag]) for lag in _DRIFT_LAGS)
        pairs = sum(np.vdot(counts[:, lag:], counts[:, :-lag]) for lag in _DRIFT_LAGS)
        correlation = divided(lagged * counts.sum(), pairs * np.vdot(left, left))
        return float(correlation + _CENTRING_BIAS / counts.shape[1])

    def _departures(self, masks: Floats) -> Floats:
        """Return each onset cell's difference from the mean of its cluster."""
        means = divided(self._cells @ masks.mT, masks.sum(axis=2)[:, None])
        return self._cells * self._kept[:, None] - means @ masks


def _setting_in(powers: Floats) -> Flags:
    """Flag the (bins, frames) cells that rise furthest above earlier echoes and the noise floor."""
    echo = np.zeros_like(powers)
    for frame in range(1, powers.shape[1]):
        echo[:, frame] = _ECHO_DECAY * echo[:, frame - 1] + (1 - _ECHO_DECAY) * powers[:, frame - 1]
    floor = 10 * np.quantile(powers[:, ::3], 0.1, axis=1, keepdims=True)
    clarity = divided(powers, powers + echo) * divided(powers, powers + floor)
    clarity[powers < 1e-6 * powers.mean()] = 0  # Digital silence has no direction.
    return clarity > np.quantile(clarity, 1 - _KEPT)


def _corners(points: Floats, count: int) -> Floats:
    """Find `count` corners of the (points, axes), and return (count, points) nearness to each."""
    points = divided(points, np.sqrt(np.mean(np.sum(points**2, axis=1))))
    left = np.column_stack([points, np.ones(len(points))])
    corners = []
    for _ in range(count):  # Pick the point that lies farthest from the span of the corners so far.
        farthest = np.sum(left**2, axis=1).argmax()
        corners.append(points[farthest])
        along = unit_rows(left[farthest])
        left = left - np.outer(left @ along, along)
    centres = unit_rows(np.array(corners))
    # A single point is a noisy estimate, so move each corner to the mean of its nearest points.
    for _ in range(8):
        is_own = (centres @ points.T).argmax(axis=0) == np.arange(count)[:, None]
        centres = unit_rows(is_own * np.linalg.norm(points, axis=1) @ points)
    nearness = np.exp(2 * centres @ points.T)
    return nearness / nearness.sum(axis=0) + 0.01


def _by_syllable(rows: Floats) -> Floats:
    return uniform_filter1d(rows, _FRAMES_IN_A_SYLLABLE)


def _summed(values: Floats, frames: int) -> Floats:
    return np.add.reduceat(values, range(0, values.shape[-1], frames), axis=-1)
