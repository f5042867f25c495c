"""Unmix two sources in a stretch during which the head keeps turning.

A short window gives enough frames to follow the head, and a long window outlasts the room's echoes.
The sources are therefore found roughly with a short window, and then refined with a long one. One
second of audio is too little to link a talker's fricatives to their vowels, so each band is unmixed
separately, and its outputs are ordered by direction.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Complexes, Flags, Floats, divided
from neurosep.dsp.stft import fast_length, istft, stft
from neurosep.spatial import directions, moving_iva, paths, products

WINDOW_SECONDS = 0.512
_ROUGH_WINDOW_SECONDS = 0.128
_BLOCK_SECONDS = 0.256  # A head turns only a few degrees in this time.
_MEMORY_SECONDS = 0.7  # A slow turn moves a talker by a few degrees in this time.
_BANDS_HZ = (2000, 4000)
_FOLLOWED_HZ = 8000  # Above this frequency, speech has too little power to be worth the memory.
# This is about the evidence that one clear block gives for the sources' order.
_EXCHANGE_COST = 1.0
_POSITION_AXES, _POSITION_WIDTH = 5, 0.1  # The width is a distance between filters of unit length.


class _Band(NamedTuple):
    bins: slice
    hz: Floats
    cells: Floats  # `moving_iva` describes the layout of the cells and the weights.
    weights: Floats
    colour: Complexes  # (bins, channels, 2): from the whitened channels back to the microphones

    def refine(
        self, powers: Floats, kernel: Floats, iterations: int, by_cell: bool
    ) -> tuple[Complexes, Floats]:
        return moving_iva.refine(self.cells, powers, self.weights, kernel, iterations, by_cell)


class _Blocks:
    """_Blocks holds a stretch's spectrum, split into bands and into blocks of frames."""

    def __init__(self, audio: Floats, rate: int, window: float) -> None:
        self._audio = audio
        self._n_fft = fast_length(window * rate)
        self._hop = self._n_fft // 4
        self._length = round(_BLOCK_SECONDS * rate / self._hop)  # in frames
        self._spectrum = stft(audio, self._n_fft, self._hop)
        hz = np.fft.rfftfreq(self._n_fft, 1 / rate)
        self._bins = int(np.sum(hz <= _FOLLOWED_HZ))
        followed = self._spectrum[: self._bins]
        covariance = products.covariances(followed)
        self.weights = products.bin_weights(covariance, hz[: self._bins])
        self._whiten, self._colour = (
            each.astype(np.complex64) for each in products.whitening(covariance, 2)
        )
        cells = self._folded(products.outer_products(followed, self._whiten))
        self.bands = []
        for bins in bands(hz):
            weights = divided(self.weights[bins], self.weights[bins].sum())
            self.bands.append(_Band(bins, hz[bins], cells[bins], weights, self._colour[bins]))
        times = _BLOCK_SECONDS * np.arange(cells.shape[3])
        self.near_in_time = np.exp(-(((times[:, None] - times) / _MEMORY_SECONDS) ** 2) / 2)

    def powers_of(self, images: Floats) -> Floats:
        spectra = (stft(image, self._n_fft, self._hop, self._bins) for image in images)
        powers = [np.sum(np.abs(self._whiten @ spectrum) ** 2, axis=1) for spectrum in spectra]
        return self._folded(np.stack(powers, axis=1))

    def images(self, by_band: list[Complexes]) -> Floats:
        """Apply each band's filters, and return the (2, samples, channels) images.

        The filters cover only two spatial dimensions, and not the highest frequencies. Everything
        else is divided in proportion to the sources' powers.
        """
        spectrum = np.empty_like(self._spectrum)
        for band, filters in zip(self.bands, by_band, strict=True):
            mixture = self._spectrum[band.bins]
            white = self._whiten[band.bins] @ mixture
            outputs = np.einsum("fsct,fct->sft", self._by_frame(filters), white)
            mixing = moving_iva.mixing(filters)
            first, second = (
                self._by_frame(band.colour @ mixing[:, :, source]) * outputs[source, :, None]
                for source in range(2)
            )
            powers = [np.sum(np.abs(x) ** 2, axis=1, keepdims=True) for x in (first, second)]
            share = divided(powers[0], powers[0] + powers[1])
            spectrum[band.bins] = first + share * (mixture - first - second)
        spectrum[self._bins :] = share.mean(axis=0) * self._spectrum[self._bins :]
        image = istft(spectrum, self._n_fft, self._hop, len(self._audio))
        return np.array([image, self._audio - image])

    def _folded(self, by_frame: Floats) -> Floats:
        padded = np.pad(by_frame, [(0, 0), (0, 0), (0, -by_frame.shape[2] % self._length)])
        return padded.reshape(*padded.shape[:2], -1, self._length).mT.copy()

    def _by_frame(self, by_block: Complexes) -> Complexes:
        return np.repeat(by_block, self._length, axis=-1)[..., : self._spectrum.shape[2]]


def unmix(audio: Floats, rate: int) -> Floats:
    """Unmix (samples, channels) audio into (2, samples, channels), with one talker per output."""
    blocks = _Blocks(audio, rate, _ROUGH_WINDOW_SECONDS)
    rough = blocks.images([_from_nothing(band, blocks.near_in_time) for band in blocks.bands])

    blocks = _Blocks(audio, rate, WINDOW_SECONDS)
    start = blocks.powers_of(rough)
    by_time = [band.refine(start[band.bins], blocks.near_in_time, 3, True) for band in blocks.bands]
    filters, powers = (np.concatenate(each) for each in zip(*by_time, strict=True))
    kernel = _near_in_head_position(filters, blocks.weights)
    by_position = [band.refine(powers[band.bins], kernel, 3, True)[0] for band in blocks.bands]
    return blocks.images(by_position)


def bands(hz: Floats) -> list[slice]:
    """Group the bins at the frequencies `hz` into bands, each of which is unmixed separately."""
    starts = [0, *np.searchsorted(hz, [edge for edge in _BANDS_HZ if edge < 0.8 * hz[-1]])]
    return list(map(slice, starts, [*starts[1:], int(np.sum(hz <= _FOLLOWED_HZ))]))


def in_order(mixing: Complexes, hz: Floats, weights: Floats) -> Floats:
    """Return (blocks,) scores for how clearly the first source is nearer to the first channel.

    `mixing` is (bins, channels, 2, blocks). The talkers keep that order however the head turns.
    """
    delays, clarities, balances = np.empty((3, 2, mixing.shape[3]))
    for source in range(2):
        heard = mixing[:, :, source]
        cross = heard[:, -1] * heard[:, 0].conj()
        delays[source], clarities[source] = directions.delays(cross, hz, weights)
        powers = np.abs(heard) ** 2
        balances[source] = weights @ divided(powers[:, 0] - powers[:, -1], powers.sum(axis=1))
    return np.sign(delays[0] - delays[1]) * clarities.min(axis=0) + balances[0] - balances[1]


def _from_nothing(band: _Band, kernel: Floats) -> Complexes:
    """Find a band's filters with no initial estimate, the source nearer the first channel first."""
    follower = moving_iva.Follower(len(band.hz), _MEMORY_SECONDS / _BLOCK_SECONDS)
    each = [cells.copy() for cells in np.split(band.cells, len(kernel), axis=3)]
    for cells in each:  # A forward pass lets the filters settle before the backward pass.
        follower.update(cells, band.weights)
    backwards = [follower.update(cells, band.weights) for cells in each[::-1]]
    powers = np.concatenate(backwards[::-1], axis=3)
    for _ in range(2):
        filters, powers = band.refine(powers, kernel, 2, False)
        exchanged = _out_of_order(filters, band)
        powers[..., exchanged] = powers[:, ::-1][..., exchanged]
    _, powers = band.refine(powers, kernel, 1, False)
    return band.refine(powers, kernel, 2, True)[0]


def _out_of_order(filters: Complexes, band: _Band) -> Flags:
    """Return (blocks,) flags for the blocks in which the two sources have swapped outputs."""
    mixing = np.einsum("fcd,fdsb->fcsb", band.colour, moving_iva.mixing(filters))
    clarity = in_order(mixing, band.hz, band.weights)
    return paths.best(np.column_stack([clarity, -clarity]), _EXCHANGE_COST) == 1


def _near_in_head_position(filters: Complexes, weights: Floats) -> Floats:
    """Return a (blocks, blocks) kernel that is large for blocks with similar head positions.

    A head rests and returns to earlier positions, so blocks with similar filters can pool their
    data. A few principal axes capture the head position, and leave out each block's own errors.
    """
    cross = filters[:, :, 0] * filters[:, :, 1].conj()
    # These terms do not depend on a filter's arbitrary phase.
    terms = np.array([np.abs(filters[:, :, 0]) ** 2, cross.real, cross.imag])
    terms = (terms * np.sqrt(weights)[:, None, None]).reshape(-1, filters.shape[3])
    terms -= terms.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(terms.T @ terms)
    positions = (axes * np.sqrt(np.maximum(variances, 0)))[:, -_POSITION_AXES:]
    distances = np.sum((positions[:, None] - positions) ** 2, axis=2)
    return np.exp(-distances / _POSITION_WIDTH**2 / 2)
