"""The separators. Each is a module here, as docs/architecture.md describes, and never sees a side.

This file loads no NumPy, so that the command can check its flags quickly.
"""

from collections.abc import Collection

from neurosep.errors import InputError

BY_INPUT = ("stems", "solos")  # these run if their files are given
# In the order in which `auto` asks them. The last takes any mixture.
SEPARATORS = (*BY_INPUT, "spatial", "nmf")
CHOICES = ("auto", *(name for name in SEPARATORS[::-1] if name not in BY_INPUT))

_FOR_SOLOS_TOO = ("--n-fft", "--hop-length", "--save-factors", "--method evidence")


def asked_separator(asked: str, stems: bool, solos: bool, nmf_flags: Collection[str]) -> str:
    """What the flags ask for between them, of CHOICES.

    `nmf_flags` are those given that only NMF has, as the user would write them.
    """
    if asked not in CHOICES:
        raise InputError(f"the separator is one of {', '.join(CHOICES)}, not {asked!r}")
    if stems and (solos or asked != "auto"):
        raise InputError(f"--stem does not go with {'--solo' if solos else '--separator'}")
    for flag in nmf_flags:
        if flag != "--method evidence" and (stems or asked not in ("auto", "nmf")):
            other = "--stem" if stems else f"--separator {asked}"
            raise InputError(f"{flag} is for NMF, and does not go with {other}")
        if solos and flag not in _FOR_SOLOS_TOO and "--method paper" not in nmf_flags:
            raise InputError(f"{flag} goes with --solo only in --method paper")
    return "nmf" if asked == "auto" and nmf_flags and not stems else asked
