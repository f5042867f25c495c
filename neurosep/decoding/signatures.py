"""Make a short signature of a trial's EEG or side information, to find duplicated trials.

A signature holds the signs of the whitened signal, folded to a fixed length. Its first letter says
how closely another signature must agree with it. A signal with few rows needs closer agreement,
because it may be mostly the response to the sound, which listeners share.
"""

import re
from collections.abc import Sequence

import numpy as np

from neurosep.arrays import Floats

_BITS, _LEAST_VALUES = 256, 96  # With fewer values, two signatures could agree by chance.
# "m" is for many rows, and "f" is for few. By chance, the agreement is 0 ± 0.06.
_LEAST_AGREEMENT = {"m": 0.5, "f": 0.9}
_FORM = re.compile(rf"[mf][0-9a-f]{{{_BITS // 4}}}")


def signature(white: Floats) -> str:
    """Return the signature of (rows, frames) from `sign_hashes.white_rows`.

    The signature is empty if the signal is too short to identify.
    """
    if np.count_nonzero(white) < _LEAST_VALUES:
        return ""
    values = np.resize(white.T, (-(-white.size // _BITS), _BITS))
    bits = np.packbits(values.sum(axis=0) > 0)
    return ("m" if len(white) >= 5 and white.size >= 2 * _BITS else "f") + bits.tobytes().hex()


def same_pairs(signatures: Sequence[str]) -> list[tuple[int, int]]:
    """Return the indices (earlier, later) for each signature that matches an earlier one.

    A signature that matches several earlier ones is paired with the first of them.
    """
    pairs = []
    for kind, least in _LEAST_AGREEMENT.items():
        places = [n for n, x in enumerate(signatures) if _FORM.fullmatch(x) and x[0] == kind]
        packed = bytes.fromhex("".join(signatures[place][1:] for place in places))
        signs = (
            2 * np.float32(np.unpackbits(np.frombuffer(packed, np.uint8))).reshape(-1, _BITS) - 1
        )
        for number in range(1, len(places)):
            alike = np.flatnonzero(np.abs(signs[:number] @ signs[number]) > least * _BITS)
            pairs += [(places[earlier], places[number]) for earlier in alike[:1]]
    return pairs
