"""Merge units that are not independent, because one recording is listed under several of them."""

from collections.abc import Sequence

from scipy.cluster.hierarchy import DisjointSet

from neurosep.decoding.signatures import same_pairs
from neurosep.study.labels import grouped, label_key

_MOST_NAMED = 3


def sharing_recordings(labels: Sequence[str], signatures: Sequence[str]) -> dict[str, str]:
    """Map each label to the name of its unit, given each row's label and signature.

    A label that shares no recording is its own unit. Labels that share one get a joint name, such
    as `s1 = s2`.
    """
    spellings = {label_key(label): label for label in grouped(labels, str)}
    units = DisjointSet(spellings)
    for first, second in same_pairs(signatures):
        units.merge(label_key(labels[first]), label_key(labels[second]))
    names: dict[str, str] = {}
    for keys in units.subsets():
        members = sorted(spellings[key] for key in keys)
        shown = members if len(members) <= _MOST_NAMED else [*members[: _MOST_NAMED - 1], "…"]
        names |= dict.fromkeys(keys, " = ".join(shown))
    return {label: names[label_key(label)] for label in labels}
