"""The separators. Each is a module here, as docs/architecture.md describes, and never sees a side.

This file loads no NumPy, so that the command can check its flags quickly.
"""

from collections.abc import Collection

from neurosep.errors import InputError

# In the order in which `auto` asks them. The last takes any mixture.
SEPARATORS = ("stems", "spatial", "nmf")
CHOICES = ("auto", *(name for name in SEPARATORS[::-1] if name != "stems"))


def asked_separator(asked: str, has_stems: bool, nmf_flags: Collection[str]) -> str:
    """What the flags ask for between them: a separator's name, or `auto`.

    `nmf_flags` are those given that only NMF has, as the user would write them.
    """
    if asked not in CHOICES:
        raise InputError(f"the separator is one of {', '.join(CHOICES)}, not {asked!r}")
    if has_stems and asked != "auto":
        raise InputError(f"--stem does not go with --separator {asked}")
    separator = "stems" if has_stems else asked
    if separator == "auto" and nmf_flags:
        return "nmf"
    clashing = [flag for flag in nmf_flags if flag != "--method evidence"]  # all weigh evidence
    if separator != "nmf" and clashing:
        other = "--stem" if has_stems else f"--separator {separator}"
        raise InputError(f"{clashing[0]} is for NMF, and does not go with {other}")
    return separator
