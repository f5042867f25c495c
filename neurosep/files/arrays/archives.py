"""Arrays inside files: NumPy, MATLAB and HDF5, seen as trees of named or numbered nodes."""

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
_HEADER_NAME = re.compile(r"info|meta(data)?|hdr|header|starting_time", re.I)  # the last is NWB's
_MOST_LISTED, _DEEPEST = 8, 12
_SPARE_ROWS = 16  # past a limit on rows, for the clocks and other inputs among them


class Stored(NamedTuple):
    values: np.ndarray
    rate: float | None = None  # as the file gives it, beside or above the array
    names: list[str] | None = None  # of channels, likewise
    times: np.ndarray | None = None  # of its frames, likewise
    padding: float = 0.0  # CND's count of the frames before the sound starts


def is_archive(source: InputFile) -> bool:
    require_file(source.path)
    with about(source.path):
        return _choose_opener(unpacked(source.path).path) is not None


@contextmanager
def open_archive(path: Path) -> Iterator[Node]:
    require_file(path)
    with about(path), parsing("an array file"):
        plain = unpacked(path)
        opener = _choose_opener(plain.path)
        if opener is None:
            raise InputError("not a NumPy, MATLAB or HDF5 file")
        with opener(plain.path) as root:
            yield root


def read_array(source: InputFile, most_rows: str | None = None) -> Stored:
    """`most_rows` names the limit on its shorter axis."""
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
        raise InputError("this is a pickle, which is never opened; save it with numpy.save")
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
    """Follow the path, and from its end take the only array there is.

    Gives the branches above it too, and the steps from each, the nearest first.
    """
    node, ancestors, walked = root, list[Branch](), list[str]()
    steps = [step for step in source.member.split("/") if step]
    while steps or isinstance(node, dict):
        steps = steps or _find_only_signal(node, InputFile(source.path, "/".join(walked)))
        step = steps.pop(0)
        if isinstance(node, Leaf) and step == "1":
            continue  # MATLAB's cell of one array is read as the array
        if step == "1" and steps and steps[0] != "1" and _is_row_of_arrays(node):
            continue  # and a cell of one row as that row, as in CND with a single feature
        if isinstance(node, Leaf) or step not in node:
            there = "one array" if isinstance(node, Leaf) else listed(list(node), _MOST_LISTED)
            raise InputError(f"{'/'.join(walked) or 'the file'} has no {step!r}, but {there}")
        ancestors.insert(0, node)
        node = node[step]()
        walked.append(step)
    if node is MATLAB_OBJECT:
        raise InputError("only MATLAB can read this kind of value; save it as a full numeric array")
    if node.kind == "O":
        raise InputError("holds pickled objects, which are never opened; save a numeric array")
    return node, ancestors, walked[::-1]


def _is_row_of_arrays(node: Node) -> bool:
    return isinstance(node, dict) and "1" in node and isinstance(node["1"](), Leaf)


def _find_only_signal(node: Node, place: InputFile) -> list[str]:
    found = list(islice(_find_signals(node, []), 4 * _MOST_LISTED))
    found = [path for path in found if not any(map(_TIME_NAME.fullmatch, path))] or found
    if not found:
        raise InputError("holds no numeric array (pickled objects are never opened)")
    if len(found) > 1:
        named = [
            InputFile(place.path, "/".join([place.member, *path]).strip("/")) for path in found
        ]
        raise InputError(
            f"holds several arrays; name one: {listed(list(map(str, named)), _MOST_LISTED)}"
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
    """One named for the array, as `audio_fs` is; or else the nearest; or else a header's."""
    own = re.escape(next((step for step in path if not step.isdecimal()), ""))
    rate = _find_number(places[:2], re.compile(f"{own}_?{nodes.RATE}|{nodes.RATE}_?{own}", re.I))
    if rate is None:
        rate = _find_number(places, nodes.RATE_NAME)
    if rate is None and not has_times:  # a header may date from before a resampling
        found = _find_named(places[:2], _HEADER_NAME)
        headers = [each.attributes or {} if isinstance(each, Leaf) else each for each in found]
        rate = _find_number(headers, nodes.RATE_NAME)
    if rate is not None and not 0 < rate < np.inf:
        raise InputError(f"gives its rate as {rate:g} Hz; mend that")
    return rate


def find_padding(places: list[Branch]) -> float:
    """Return CND's count of frames before the sound. CNSP's scripts keep it when they cut them."""
    steps = [text for node in _find_named(places, _PIPELINE_NAME) for text in read_texts(node)]
    is_removed = any("paddingremoval" in step.lower() for step in steps)
    return 0.0 if is_removed else _find_number(places, _PADDING_NAME) or 0.0


def _find_number(places: list[Branch], pattern: re.Pattern[str]) -> float | None:
    """From the nearest place that has one, which may be written as text."""
    for place in places:
        numbers = set()
        for node in _find_named([place], pattern):
            if isinstance(node, Leaf) and node.size == 1 and node.kind in "iufSU":
                text = read_texts(node)[0] if node.kind in "SU" else str(node.load().item())
                with suppress(ValueError):
                    numbers.add(float(text.lower().removesuffix("hz")))
        if len(numbers) > 1:
            names = " and ".join(filter(pattern.fullmatch, place))
            raise InputError(f"{names} differ; name the array's own rate after it, as in eeg_rate")
        if numbers:
            return numbers.pop()
    return None


def _find_times(ancestors: list[Branch], path: list[str], frames: int) -> np.ndarray | None:
    """A time vector beside the array, or in a cell beside its cell, as FieldTrip has it."""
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
                "only MATLAB can read its channels' names; save them with cellstr(), or choose "
                "the electrodes by number with --channels"
            )
        if any(names := read_texts(node)):
            return names
    return None


def read_texts(node: Node) -> list[str]:
    if isinstance(node, dict):
        children = [node["labels"]] if "labels" in node else node.values()  # EEGLAB's chanlocs
        return [text for child in children for text in read_texts(child()) or [""]]
    if node.kind not in "US" or node.size > nodes.MOST_LABELS:
        return []
    texts = node.load().ravel().tolist()
    return [(as_text(text) if isinstance(text, bytes) else text).strip() for text in texts]
