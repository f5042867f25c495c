"""Decode bytes into text, by the same rules for every kind of file."""

import logging

# A byte-order mark decides the encoding. Without one, these encodings are tried in turn. Latin-1
# cannot fail, so the library never has to guess.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]

# The library logs empty text as a failure to decode.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def as_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Line ends are kept."""
    from bs4.dammit import UnicodeDammit  # The import is here because it is slow.

    return UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
