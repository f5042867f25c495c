"""Recognise scalp electrodes by their names, and match different names of one electrode."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from neurosep.arrays import Flags, Floats

# This matches the 10-5 system's sites, their old names, the mastoids and Neuroscan's CB1 and CB2.
_SITE = (
    r"(?:n|nfp|fp|afp|af|aff|f|ffc|fft|fc|ft|fcc|ftt|c|t|ccp|ttp|cp|tp|cpp|tpp|p|ppo|po|poo|o|oi|i"
    r"|cb|m|a)(?:z|(?:[1-9]|1[0-2])h?)"
)
_REFERENCE = rf"(?:{_SITE}|ref|le|re|avg?|ave|car|a12|cms)"
_PREFIX = r"(?:(?:eeg|raw|pol)[\s._:-]*)?"
_NAMED_SITE = re.compile(rf"{_PREFIX}({_SITE})(?:\s*[-_:]\s*({_REFERENCE}))?")
_NEWER_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
# This matches BioSemi's banks, EGI's E1, cEEGrid's L1 and R4a, and amplifiers' numbered channels.
_NUMBERED = re.compile(
    r"(?:eeg[\s._-]*)?([a-hlr]|(?:exg )?ch(?:an|annel)?|el|elec|electrode|)[\s._#-]*\d+[ab]?"
)
_LEAST_IN_BANK = 8  # Amplifiers number their inputs in banks of eight or more.
# These names of other sensors matter only in files where few electrodes are recognised.
_AUXILIARY = re.compile(
    r"(ex|ana|bip)\s*\d+$|.*(e[cokmx]g|audio|stim|sound|trig|aux|count|index|time|qual|batt)"
    r"|erg|gsr|resp|plet|temp|status|mic|photo|acc|gyro|mag|dc|marker|event|[hv]eo"
)


def electrodes(names: Sequence[str], candidates: Sequence[int]) -> tuple[list[int], bool]:
    """Return the candidates that are scalp electrodes, and whether their names show that.

    `candidates` are indices into `names`. If too few names are recognised, the result also has
    every other candidate that is not named like an auxiliary input, and the flag is False.
    """
    labels = {i: _bare(names[i]) for i in candidates}
    sites = {i for i, label in labels.items() if _NAMED_SITE.fullmatch(label)}
    series = {i: found[1] for i, label in labels.items() if (found := _NUMBERED.fullmatch(label))}
    sizes = Counter(series.values())
    proper_sites = sites - series.keys()
    if "i8" in labels.values():  # I1 and I2 are then BioSemi's external inputs, and not sites.
        sites = {i for i in sites if not re.fullmatch(r"i\d", labels[i])}
        proper_sites &= sites
    # Beside named sites, a few numbered channels are an amplifier's spare inputs.
    banks = {stem for stem, n in sizes.items() if n >= min(_LEAST_IN_BANK, len(proper_sites) + 1)}
    known = [i for i in candidates if i in sites or series.get(i) in banks]
    unknown = [i for i in candidates if i not in known and not _AUXILIARY.match(labels[i])]
    if len(known) >= 3 or (known and len(known) >= len(unknown)):
        return known, True
    return sorted(known + unknown), False


def not_signals(data: Floats) -> Flags:
    """Flag the counters and status channels in (channels, samples) data.

    Such a channel nearly always changes by the same step. If half or more of the channels look like
    that, none is flagged.
    """
    steps = np.diff(data[:, :5000])
    usual = np.median(steps, axis=1, keepdims=True)
    found = (np.mean(steps == usual, axis=1) > 0.9) & (np.ptp(data, axis=1) > 0)
    return found if 2 * found.sum() < len(found) else np.zeros(len(found), bool)


def channel_key(name: str) -> str:
    """Return a key for comparing names, which ignores case, spaces, dots and a leading "EEG"."""
    return re.sub(r"^eeg\s+(?=\D)|[\s.]+", "", name.casefold())


def site_key(name: str) -> str:
    """Return a key that is equal for all names of one site, such as `T7`, `T3` and `EEG T3-Ref`."""
    found = _NAMED_SITE.fullmatch(_bare(name))
    # A bipolar channel, such as F3-C3, belongs to neither of its two sites.
    if not found or re.fullmatch(rf"(?![am][12]$){_SITE}", found[2] or ""):
        return channel_key(_bare(name))
    return _NEWER_NAMES.get(found[1], found[1])


def _bare(name: str) -> str:
    """Strip a name of its unit, of EDF's padding dots, and of the number MNE gives a duplicate."""
    bare = re.sub(r"\s*[(\[].*|[\s_][uµμ]v$|[.\s]+$", "", name.strip().casefold())
    unnumbered = re.sub(r"-\d$", "", bare)
    is_repeat = _NAMED_SITE.fullmatch(unnumbered) or re.fullmatch(r"[a-z]+\d+", unnumbered)
    return unnumbered if is_repeat else bare
