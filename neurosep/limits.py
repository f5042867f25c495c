"""State the largest inputs that are accepted. docs/files.md lists them."""

from neurosep.errors import InputError

LIMITS = {
    "hours of audio": 12,
    "audio channels": 64,
    "Hz of sample rate": 768_000,
    "audio channels, live": 8,
    "Hz of sample rate, live": 96_000,
    "stems": 16,
    "solos": 8,
    "side rows": 1_100,
    "numbers in an array": 1_000_000_000,
    "EEG channels": 512,
    "decoder weights (channels × lags)": 12_000,
    "filter weights (features × lags)": 6_000,
    "MB in a decoder": 200,
    "MB in a cluster model": 1_000,
    "groups in a report": 200,
    "MB unpacked from a .gz file": 20_000,
    "MB in a table": 4_000,
    "table columns": 20_000,
    "table cells": 250_000_000,
    "columns with full or tied covariances": 2_000,
}


def check(kind: str, amount: float) -> None:
    """Raise InputError if an input is larger than the limit of this kind."""
    if amount > LIMITS[kind]:
        raise InputError(
            f"There are {round(amount, 2):,} {kind}, which is past the limit of {LIMITS[kind]:,}. "
            "Check that this is the right input, or give a smaller one."
        )
