"""Track two talkers with filters from the last second or so, which keep up with a turning head."""

import numpy as np
from scipy import fft

from neurosep.arrays import Complexes, Floats, divided
from neurosep.dsp import fir
from neurosep.live.layout import Layout
from neurosep.spatial import moving_iva, products, turning

_MEMORY_TICKS = 2.5  # A short memory lets the filters keep up with a turning head.
_SPECTRUM_TICKS = 32  # over which the mixture's own covariances are averaged
_FRAMES_IN_A_TICK = 4
# Two talkers are exchanged only if they are out of order by this margin. Otherwise, talkers who are
# next to each other would keep changing places.
_CLEARLY = 0.1
_TICKS_KEPT, _REFINEMENTS = 8, 2
_TRUST = 0.93  # Filters from so little audio are noisy, and do better if they are shrunk a little.
_FIT_ITERATIONS = 2


class _FollowedBand:
    """Track two talkers in one band of frequencies.

    Online IVA decides which talker is which. The filters are then refined on the last few ticks,
    for each time-frequency cell.
    """

    def __init__(self, bins: slice, hz: Floats) -> None:
        self.bins = bins
        self._hz = hz
        self._follower = moving_iva.Follower(len(hz), _MEMORY_TICKS)
        self._cells = np.zeros((len(hz), 4, _FRAMES_IN_A_TICK, _TICKS_KEPT), np.float32)
        self._powers = np.zeros((len(hz), 2, _FRAMES_IN_A_TICK, _TICKS_KEPT), np.float32)
        ticks = np.arange(_TICKS_KEPT)
        self._kernel = np.exp(-np.abs(ticks[:, None] - ticks) / _MEMORY_TICKS)

    def update(self, cells: Floats, weights: Floats) -> Complexes:
        """Take a tick's (bins, 4, frames) outer products, and return the first talker's gains.

        The (bins, 2, 2) gains map the mixture to that talker's image.
        """
        weights = divided(weights, weights.sum())
        powers = self._follower.update(cells[..., None], weights)
        self._cells = np.concatenate([self._cells[..., 1:], cells[..., None]], axis=3)
        self._powers = np.concatenate([self._powers[..., 1:], powers], axis=3)
        order = turning.in_order(moving_iva.mixing(self._follower.filters), self._hz, weights)
        if order[0] < -_CLEARLY:
            self._follower.exchange()
            self._powers = self._powers[:, ::-1].copy()

        refined, _ = moving_iva.refine(
            self._cells, self._powers, weights, self._kernel, _REFINEMENTS, by_cell=True
        )
        filters = refined[..., -1:]
        mixing = moving_iva.mixing(filters)
        first, second = (mixing[:, :, s] * filters[:, s].mT for s in range(2))
        # The gains are centred on an even split, so the talkers share what neither filter passes.
        return np.eye(2, dtype=np.complex64) / 2 + _TRUST * (first - second) / 2


class Following:
    """Following gives new filters for two talkers at every tick of about a quarter of a second.

    The talkers are told apart by the first and the last channel. The analysis window is one tick
    long.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._window = np.hanning(layout.tick + 1)[:-1].astype(np.float32)
        self._hz = np.fft.rfftfreq(layout.tick, 1 / layout.rate)
        self._bands = [_FollowedBand(bins, self._hz[bins]) for bins in turning.bands(self._hz)]
        self._covariances = np.zeros((len(self._hz), *[layout.channels] * 2), np.complex64)
        self._ticks = 0

    def update(self, audio: Floats) -> Floats:
        """Take the last two ticks' (samples, channels), and return a filter for each talker.

        The result has the shape (2, channels, channels, taps). The first filter is for the talker
        who is nearer to the first channel.
        """
        _, channels, _, look_ahead, _ = self._layout
        tick = self._layout.tick
        hop = tick // _FRAMES_IN_A_TICK
        frames = np.lib.stride_tricks.sliding_window_view(audio.T, tick, axis=1)[:, hop::hop]
        spectrum = np.ascontiguousarray(fft.rfft(frames * self._window).transpose(2, 0, 1))
        self._ticks = min(self._ticks + 1, _SPECTRUM_TICKS)
        self._covariances += (products.covariances(spectrum) - self._covariances) / self._ticks

        gains = self._of_first_talker(spectrum)
        correlations = fir.of_spectra(self._covariances, gains, look_ahead)
        first = fir.fit(correlations, _FIT_ITERATIONS, fir.truncated(gains, look_ahead))
        second = -first
        second[..., look_ahead] += np.eye(channels)
        return np.array([first, second])

    def _of_first_talker(self, spectrum: Complexes) -> Complexes:
        """Return (bins, channels, channels) gains from the mixture to the first talker's image."""
        channels = spectrum.shape[1]
        pair = np.eye(channels, dtype=np.complex64)[[0, -1]]
        of_pair = self._covariances[:, :: channels - 1, :: channels - 1]
        powers = (of_pair[:, 0, 0] + of_pair[:, 1, 1]).real / 2 + 1e-20
        cells = products.outer_products(spectrum, pair / np.sqrt(powers)[:, None, None])
        weights = products.bin_weights(of_pair, self._hz)

        gains = np.zeros((len(spectrum), 2, 2), np.complex64)
        for band in self._bands:
            gains[band.bins] = band.update(cells[band.bins], weights[band.bins])
        highest = self._bands[-1].bins
        gains[highest.stop :] = gains[highest].mean(axis=0).real * np.eye(2)
        if channels == 2:
            return gains
        # The talker's image in the other channels is predicted from these two by regression.
        loaded = of_pair + 1e-4 * powers[:, None, None] * np.eye(2, dtype=np.float32)
        return self._covariances @ pair.T @ np.linalg.solve(loaded, gains) @ pair
