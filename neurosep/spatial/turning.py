"""Two sources through a stretch in which the head keeps turning.

A short window has frames enough to follow the head, and a long one outlasts the room's echoes. So
the first finds the sources roughly, and the second starts from those.
"""

import numpy as np

from neurosep.arrays import Complexes, Flags, Floats, divided
from neurosep.dsp.stft import fast_length, istft, stft
from neurosep.spatial import directions, moving_iva, paths, products

WINDOW_SECONDS = 0.512
_ROUGH_WINDOW_SECONDS = 0.128
_BLOCK_SECONDS = 0.256
_MEMORY_SECONDS = 0.7  # in which a slow turn moves a talker by a few degrees
_FOLLOWED_HZ = 8000  # above this, speech has too little power to repay the memory
_EXCHANGE_COST = 1.0  # against a block's clarity, which is at most 1
_POSTURE_AXES, _POSTURE_WIDTH = 5, 0.1  # the width is a distance between unit filters


class _Blocks:
    """A stretch's spectrum, folded as `moving_iva` takes it."""

    def __init__(self, audio: Floats, rate: int, window: float) -> None:
        self._audio = audio
        self._n_fft = fast_length(window * rate)
        self._hop = self._n_fft // 4
        self._spectrum = stft(audio, self._n_fft, self._hop)
        self._length = round(_BLOCK_SECONDS * rate / self._hop)  # in frames
        hz = np.fft.rfftfreq(self._n_fft, 1 / rate)
        self.hz = hz[hz <= _FOLLOWED_HZ]
        followed = self._spectrum[: len(self.hz)]
        covariance = products.covariances(followed)
        self.weights = products.bin_weights(covariance, self.hz)
        self._whiten, self.colour = (
            each.astype(np.complex64) for each in products.whitening(covariance, 2)
        )
        self.cells = self._folded(products.outer_products(followed, self._whiten))

    def powers_of(self, images: Floats) -> Floats:
        spectra = (stft(image, self._n_fft, self._hop, len(self.hz)) for image in images)
        powers = [np.sum(np.abs(self._whiten @ spectrum) ** 2, axis=1) for spectrum in spectra]
        return self._folded(np.stack(powers, axis=1))

    def near_in_time(self) -> Floats:
        times = _BLOCK_SECONDS * np.arange(self.cells.shape[3])
        return np.exp(-(((times[:, None] - times) / _MEMORY_SECONDS) ** 2) / 2)

    def images(self, filters: Complexes) -> Floats:
        """(2, samples, channels).

        The filters see two dimensions, and no treble. The rest goes by the sources' powers.
        """
        bins = len(self.hz)
        white = self._whiten @ self._spectrum[:bins]
        outputs = np.einsum("fsct,fct->sft", self._by_frame(filters), white)
        mixing = moving_iva.mixing(filters)
        heard = [
            self._by_frame(self.colour @ mixing[:, :, source]) * outputs[source, :, None]
            for source in range(2)
        ]
        first, second = (np.sum(np.abs(each) ** 2, axis=1) for each in heard)
        share = np.empty_like(self._spectrum[:, 0].real)
        share[:bins] = divided(first, first + second)
        share[bins:] = np.mean(share[bins // 2 : bins], axis=0)
        spectrum = self._spectrum * share[:, None]
        spectrum[:bins] += heard[0] - share[:bins, None] * sum(heard)
        image = istft(spectrum, self._n_fft, self._hop, len(self._audio))
        return np.array([image, self._audio - image])

    def _folded(self, by_frame: Floats) -> Floats:
        padded = np.pad(by_frame, [(0, 0), (0, 0), (0, -by_frame.shape[2] % self._length)])
        return padded.reshape(*padded.shape[:2], -1, self._length).mT.copy()

    def _by_frame(self, by_block: Complexes) -> Complexes:
        return np.repeat(by_block, self._length, axis=-1)[..., : self._spectrum.shape[2]]


def roughly(audio: Floats, rate: int) -> Floats:
    """(samples, channels) to (2, samples, channels), with the same talker on each throughout."""
    blocks = _Blocks(audio, rate, _ROUGH_WINDOW_SECONDS)
    follower = moving_iva.Follower(blocks.weights, _MEMORY_SECONDS / _BLOCK_SECONDS)
    each = [cells.copy() for cells in np.split(blocks.cells, blocks.cells.shape[3], axis=3)]
    for cells in each:  # so that it sets out on the way back with filters that have settled
        follower.update(cells)
    powers = np.concatenate([follower.update(cells) for cells in each[::-1]][::-1], axis=3)

    kernel = blocks.near_in_time()
    for _ in range(2):
        filters, powers = moving_iva.refine(blocks.cells, powers, blocks.weights, kernel, 2, False)
        exchanged = _out_of_order(filters, blocks)
        powers[..., exchanged] = powers[:, ::-1][..., exchanged]
    filters, _ = moving_iva.refine(blocks.cells, powers, blocks.weights, kernel, 2, False)
    return blocks.images(filters)


def finely(audio: Floats, rate: int, rough: Floats) -> Floats:
    """The same, starting from `rough` images at this rate."""
    blocks = _Blocks(audio, rate, WINDOW_SECONDS)
    cells, weights = blocks.cells, blocks.weights
    powers = blocks.powers_of(rough)
    filters, powers = moving_iva.refine(cells, powers, weights, blocks.near_in_time(), 3, True)
    kernel = _near_in_posture(filters, weights)
    filters, _ = moving_iva.refine(cells, powers, weights, kernel, 4, True)
    return blocks.images(filters)


def _out_of_order(filters: Complexes, blocks: _Blocks) -> Flags:
    """(blocks,): where a quick turn has exchanged the outputs.

    However the head turns, the talkers keep their order from left to right.
    """
    mixing = moving_iva.mixing(filters)
    found = []
    for source in range(2):
        heard = blocks.colour @ mixing[:, :, source]  # (bins, channels, blocks)
        found.append(
            directions.delays(heard[:, -1] * heard[:, 0].conj(), blocks.hz, blocks.weights)
        )
    (first, first_clarity), (second, second_clarity) = found
    in_order = np.sign(second - first) * np.minimum(first_clarity, second_clarity)
    return paths.best(np.column_stack([in_order, -in_order]), _EXCHANGE_COST) == 1


def _near_in_posture(filters: Complexes, weights: Floats) -> Floats:
    """(blocks, blocks): a head rests, and comes back, so blocks with like filters can share data.

    A few principal axes hold how the head stands, and leave out each block's own errors.
    """
    cross = filters[:, :, 0] * filters[:, :, 1].conj()
    terms = np.array([np.abs(filters[:, :, 0]) ** 2, cross.real, cross.imag])  # with no phase
    terms = (terms * np.sqrt(weights)[:, None, None]).reshape(-1, filters.shape[3])
    terms -= terms.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(terms.T @ terms)
    postures = (axes * np.sqrt(np.maximum(variances, 0)))[:, -_POSTURE_AXES:]
    distances = np.sum((postures[:, None] - postures) ** 2, axis=2)
    return np.exp(-distances / _POSTURE_WIDTH**2 / 2)
