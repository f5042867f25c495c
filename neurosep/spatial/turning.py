"""Two sources through a stretch in which the head keeps turning.

A short window has frames enough to follow the head, and a long one outlasts the room's echoes. So
the first finds the sources roughly, and the second starts from those. A second of audio cannot tie
a talker's hisses to their vowels, so each band is unmixed by itself, and ordered by direction.
"""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Complexes, Flags, Floats, divided
from neurosep.dsp.stft import fast_length, istft, stft
from neurosep.spatial import directions, moving_iva, paths, products

WINDOW_SECONDS = 0.512
_ROUGH_WINDOW_SECONDS = 0.128
_BLOCK_SECONDS = 0.256  # a head turns only a few degrees in this time
_MEMORY_SECONDS = 0.7  # in which a slow turn moves a talker by a few degrees
_BANDS_HZ = (2000, 4000)
_FOLLOWED_HZ = 8000  # above this, speech has too little power to repay the memory
_EXCHANGE_COST = 1.0  # about what one clear block says of the sources' order
_POSITION_AXES, _POSITION_WIDTH = 5, 0.1  # the width is a distance between unit filters


class _Band(NamedTuple):
    bins: slice
    hz: Floats
    cells: Floats  # and the weights, as `moving_iva` takes them
    weights: Floats
    colour: Complexes  # (bins, channels, 2): from the whitened channels back to the microphones

    def refine(
        self, powers: Floats, kernel: Floats, iterations: int, by_cell: bool
    ) -> tuple[Complexes, Floats]:
        return moving_iva.refine(self.cells, powers, self.weights, kernel, iterations, by_cell)


class _Blocks:
    """A stretch's spectrum in bands, with its frames in blocks."""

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
        """(2, samples, channels), from each band's filters.

        Those see two dimensions, and no treble. All else is shared out by the sources' powers.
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
    """(samples, channels) to (2, samples, channels), with the same talker on each throughout."""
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
    """Of the bins at these frequencies, those that are unmixed together."""
    starts = [0, *np.searchsorted(hz, [edge for edge in _BANDS_HZ if edge < 0.8 * hz[-1]])]
    return list(map(slice, starts, [*starts[1:], int(np.sum(hz <= _FOLLOWED_HZ))]))


def in_order(mixing: Complexes, hz: Floats, weights: Floats) -> Floats:
    """(blocks,): how clearly the first source is the nearer one to the first channel.

    `mixing` is (bins, channels, 2, blocks). However the head turns, the talkers keep that order.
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
    """The band's filters, with the source that is nearer to the first channel first."""
    follower = moving_iva.Follower(len(band.hz), _MEMORY_SECONDS / _BLOCK_SECONDS)
    each = [cells.copy() for cells in np.split(band.cells, len(kernel), axis=3)]
    for cells in each:  # so that it sets out on the way back with filters that have settled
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
    """(blocks,)"""
    mixing = np.einsum("fcd,fdsb->fcsb", band.colour, moving_iva.mixing(filters))
    clarity = in_order(mixing, band.hz, band.weights)
    return paths.best(np.column_stack([clarity, -clarity]), _EXCHANGE_COST) == 1


def _near_in_head_position(filters: Complexes, weights: Floats) -> Floats:
    """(blocks, blocks): a head rests, and comes back, so blocks with like filters can share data.

    A few principal axes hold how the head stands, and leave out each block's own errors.
    """
    cross = filters[:, :, 0] * filters[:, :, 1].conj()
    terms = np.array([np.abs(filters[:, :, 0]) ** 2, cross.real, cross.imag])  # with no phase
    terms = (terms * np.sqrt(weights)[:, None, None]).reshape(-1, filters.shape[3])
    terms -= terms.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(terms.T @ terms)
    positions = (axes * np.sqrt(np.maximum(variances, 0)))[:, -_POSITION_AXES:]
    distances = np.sum((positions[:, None] - positions) ** 2, axis=2)
    return np.exp(-distances / _POSITION_WIDTH**2 / 2)
