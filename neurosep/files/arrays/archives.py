"""Find and read arrays in NumPy, MATLAB and HDF5 files, which are opened as trees of nodes."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.arrays import formats, nodes
from neurosep.files.arrays.nodes import MATLAB_OBJECT, Branch, Leaf, Node
from neurosep.files.inputs import InputFile, about, is_hdf5, listed, parsing, require_file
from neurosep.files.tables.sheets import WORKBOOKS
from neurosep.files.text import as_text
from neurosep.files.unpacking import unpacked

_TIME_NAME = re.compile(r"t|tvec|times?(_?(stamps|vec|vector|axis|s|ms))?", re.I)
_PADDING_NAME = re.compile("paddingStartSample", re.I)
_PIPELINE_NAME = re.compile("processingPipeline", re.I)
# NWB keeps the rate as an attribute of `starting_time`.
_HEADER_NAME = re.compile(r"info|meta(data)?|hdr|header|starting_time", re.I)
_MOST_LISTED, _DEEPEST = 8, 12
# An array may exceed a limit on rows by this many, as some rows are time stamps or other inputs.
_SPARE_ROWS = 16


class Stored(NamedTuple):
    """A Stored array holds its values, and the metadata found beside or above it in the file."""

    values: np.ndarray
    rate: float | None = None  # in Hz
    names: list[str] | None = None  # of the channels
    times: np.ndarray | None = None  # the time stamp of each frame
    padding: float = 0.0  # CND's count of the frames before the sound starts


def is_archive(source: InputFile) -> bool:
    """Return whether the source is a NumPy, MATLAB or HDF5 file, which may be gzipped."""
    require_file(source.path)
    with about(source.path):
        return _choose_opener(unpacked(source.path).path) is not None


@contextmanager
def open_archive(path: Path) -> Iterator[Node]:
    """Open a NumPy, MATLAB or HDF5 file, and yield the root of its tree."""
    require_file(path)
    with about(path), parsing("an array file"):
        plain = unpacked(path)
        opener = _choose_opener(plain.path)
        if opener is None:
            raise InputError(
                "The file is not a NumPy, MATLAB or HDF5 file. Save the array in one of those "
                "formats."
            )
        with opener(plain.path) as root:
            yield root


def read_array(source: InputFile, most_rows: str | None = None) -> Stored:
    """Read the array that the source names, or the file's only array, with its metadata.

    `most_rows` is the key in `limits.LIMITS` of the limit on the array's shorter axis.
    """
    with open_archive(source.path) as root:
        leaf, ancestors, path = _locate(root, source)
        limits.check("numbers in an array", leaf.size)
        frames = max(leaf.shape, default=1)
        rows = leaf.size // max(frames, 1)
        if most_rows and rows > limits.LIMITS[most_rows] + _SPARE_ROWS:
            limits.check(most_rows, rows)
        times = _find_times(ancestors, path, frames)
        places = [leaf.attributes or {}, *ancestors]
        rate = find_rate(places, path, has_times=times is not None)
        names = _find_names(places, are_needed=most_rows == "EEG channels")
        return Stored(leaf.load(), rate, names, times, find_padding(places))


def _choose_opener(path: Path) -> Callable[[Path], AbstractContextManager[Node]] | None:
    with path.open("rb") as file:
        start = file.read(8)
    suffix = path.suffix.lower()
    if start.startswith(b"\x80") and start[1:2] in b"\2\3\4\5":
        raise InputError(
            "The file is a pickle, which is never opened because it can run code. Save the array "
            "with numpy.save."
        )
    if start.startswith(b"\x93NUMPY"):
        return formats.open_npy
    if start.startswith(b"PK\3\4") and suffix not in WORKBOOKS:
        return formats.open_npz
    if start == b"MATLAB 5":
        return formats.open_mat
    if is_hdf5(path) or suffix in (".h5", ".hdf5"):
        from neurosep.files.arrays.hdf5 import open_tree

        return open_tree
    by_suffix = {".mat": formats.open_mat, ".npy": formats.open_npy, ".npz": formats.open_npz}
    return by_suffix.get(suffix)


def _locate(root: Node, source: InputFile) -> tuple[Leaf, list[Branch], list[str]]:
    """Follow the source's path through the tree, then take the only array at or below its end.

    Return the array, the branches above it, and the name that was followed from each branch. Both
    lists start with the branch nearest to the array.
    """
    node, ancestors, walked = root, list[Branch](), list[str]()
    steps = [step for step in source.member.split("/") if step]
    while steps or isinstance(node, dict):
        steps = steps or _find_only_signal(node, InputFile(source.path, "/".join(walked)))
        step = steps.pop(0)
        if isinstance(node, Leaf) and step == "1":
            continue  # A MATLAB cell that holds one array is read as that array.
        if step == "1" and steps and steps[0] != "1" and _is_row_of_arrays(node):
            continue  # A cell array of one row is read as that row, as in CND with one feature.
        if isinstance(node, Leaf) or step not in node:
            there = "one array" if isinstance(node, Leaf) else listed(list(node), _MOST_LISTED)
            raise InputError(
                f"There is no entry {step!r} in {'/'.join(walked) or 'the file'}, which holds "
                f"{there or 'nothing'}. Check the path after '::'."
            )
        ancestors.insert(0, node)
        node = node[step]()
        walked.append(step)
    if node is MATLAB_OBJECT:
        raise InputError(
            "The entry is not a plain array, and only MATLAB can read this kind of value. Save it "
            "as a full numeric array."
        )
    if node.kind == "O":
        raise InputError(
            "The array holds pickled objects, which are never opened because they can run code. "
            "Save a numeric array instead."
        )
    return node, ancestors, walked[::-1]


def _is_row_of_arrays(node: Node) -> bool:
    return isinstance(node, dict) and "1" in node and isinstance(node["1"](), Leaf)


def _find_only_signal(node: Node, place: InputFile) -> list[str]:
    found = list(islice(_find_signals(node, []), 4 * _MOST_LISTED))
    found = [path for path in found if not any(map(_TIME_NAME.fullmatch, path))] or found
    if not found:
        raise InputError(
            "The file holds no numeric array (pickled objects are never opened). "
            "Save the signal as a numeric array."
        )
    if len(found) > 1:
        named = [
            InputFile(place.path, "/".join([place.member, *path]).strip("/")) for path in found
        ]
        raise InputError(
            "The file holds several arrays. Name one of these: "
            f"{listed(list(map(str, named)), _MOST_LISTED)}."
        )
    return found[0]


def _find_signals(node: Node, path: list[str]) -> Iterator[list[str]]:
    if isinstance(node, Leaf):
        if node.kind in "biufc" and node.size > 1:
            yield path
    elif len(path) < _DEEPEST:
        for name, child in node.items():
            yield from _find_signals(child(), [*path, name])


def _find_named(places: list[Branch], pattern: re.Pattern[str]) -> Iterator[Node]:
    return (child() for up in places for name, child in up.items() if pattern.fullmatch(name))


def find_rate(places: list[Branch], path: list[str], has_times: bool) -> float | None:
    """Return an array's sampling rate in Hz as the file gives it, or None if it gives none.

    `places` are the branches to search and `path` is the names that lead to the array, both with
    the nearest first. A rate that is named after the array, such as `audio_fs`, is preferred. Next
    comes the nearest rate, and last a rate in a header, unless the array has time stamps.
    """
    own = re.escape(next((step for step in path if not step.isdecimal()), ""))
    rate = _find_number(places[:2], re.compile(f"{own}_?{nodes.RATE}|{nodes.RATE}_?{own}", re.I))
    if rate is None:
        rate = _find_number(places, nodes.RATE_NAME)
    if rate is None and not has_times:  # A header may date from before a resampling.
        found = _find_named(places[:2], _HEADER_NAME)
        headers = [each.attributes or {} if isinstance(each, Leaf) else each for each in found]
        rate = _find_number(headers, nodes.RATE_NAME)
    if rate is not None and not 0 < rate < np.inf:
        raise InputError(
            f"The file gives the sampling rate as {rate:g} Hz. Save it again with a positive, "
            "finite rate."
        )
    return rate


def find_padding(places: list[Branch]) -> float:
    """Return the number of frames that a CND file has before the sound starts.

    CNSP's scripts leave this count in the file after they remove the padding, so return 0 if the
    file's processing pipeline lists that step.
    """
    steps = [text for node in _find_named(places, _PIPELINE_NAME) for text in read_texts(node)]
    is_removed = any("paddingremoval" in step.lower() for step in steps)
    return 0.0 if is_removed else _find_number(places, _PADDING_NAME) or 0.0


def _find_number(places: list[Branch], pattern: re.Pattern[str]) -> float | None:
    """Return the nearest number whose name matches the pattern, even if it is stored as text."""
    for place in places:
        numbers = set()
        for node in _find_named([place], pattern):
            if isinstance(node, Leaf) and node.size == 1 and node.kind in "iufSU":
                text = read_texts(node)[0] if node.kind in "SU" else str(node.load().item())
                with suppress(ValueError):
                    numbers.add(float(text.lower().removesuffix("hz")))
        if len(numbers) > 1:
            names = " and ".join(filter(pattern.fullmatch, place))
            raise InputError(
                f"The values of {names} differ, so the array's rate is unclear. Store the right "
                "rate under a name that includes the array's, such as eeg_rate for eeg."
            )
        if numbers:
            return numbers.pop()
    return None


def _find_times(ancestors: list[Branch], path: list[str], frames: int) -> np.ndarray | None:
    """Return the time vector beside the array, or in a parallel cell array as FieldTrip has it."""
    for height, (branch, own) in enumerate(zip(ancestors[:2], path, strict=False)):
        for name in branch:
            if name == own or not _TIME_NAME.fullmatch(name):
                continue
            node = branch[name]()
            if height and isinstance(node, dict) and path[0] in node:
                node = node[path[0]]()
            is_vector = isinstance(node, Leaf) and node.size == frames
            if is_vector and node.kind in "iuf" and max(node.shape, default=0) == frames > 2:
                return np.ravel(node.load())
    return None


def _find_names(places: list[Branch], are_needed: bool) -> list[str] | None:
    for node in _find_named(places, nodes.LABEL_NAME):
        if node is MATLAB_OBJECT and are_needed:
            raise InputError(
                "The channel names are stored in a form that only MATLAB can read. Save them with "
                "cellstr(), or choose the electrodes by number with --channels."
            )
        if any(names := read_texts(node)):
            return names
    return None


def read_texts(node: Node) -> list[str]:
    """Return all the strings at or below a node, such as channel names, in order."""
    if isinstance(node, dict):
        children = [node["labels"]] if "labels" in node else node.values()  # EEGLAB's chanlocs
        return [text for child in children for text in read_texts(child()) or [""]]
    if node.kind not in "US" or node.size > nodes.MOST_LABELS:
        return []
    texts = node.load().ravel().tolist()
    return [(as_text(text) if isinstance(text, bytes) else text).strip() for text in texts]
