"""The one place where bytes become text."""

import logging

# Tried in turn, after any byte-order mark. Latin-1 cannot fail, so nothing is ever guessed.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it takes empty text for a failure


def as_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Line ends are kept."""
    from bs4.dammit import UnicodeDammit  # here, as it is slow to load

    return UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
