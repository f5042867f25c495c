"""Arrays inside files: NumPy, MATLAB and HDF5, seen as trees of named or numbered nodes."""

import math
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, about, listed, parsing, require_file
from neurosep.files.tables.sheets import WORKBOOKS

_RATE_NAME = re.compile(
    r"(eeg_?)?(rate|fs|sr|srate|sfreq|fsample|sampl(e|ing)_?(rate|freq(uency)?))(_?hz)?", re.I
)
_TIME_NAME = re.compile(r"t|tvec|times?(_?(stamps|vec|vector|axis|s|ms))?", re.I)
_LABEL_NAME = re.compile(r"channels|ch_names|labels?|chanlocs", re.I)
_PADDING_NAME = re.compile("paddingStartSample", re.I)
_MOST_LISTED, _DEEPEST = 8, 12
_MOST_LABELS = 100_000  # or cells, or characters
_SPARE_ROWS = 16  # past a limit on rows, for the clocks and other inputs among them


class Stored(NamedTuple):
    values: np.ndarray
    rate: float | None = None  # as the file gives it, beside or above the array
    names: list[str] | None = None  # of channels, likewise
    times: np.ndarray | None = None  # of its frames, likewise
    padding: float = 0.0  # CND's count of the frames before the sound starts


class _Leaf(NamedTuple):
    shape: tuple[int, ...]
    kind: str  # NumPy's letter for the type
    load: Callable[[], np.ndarray]

    @property
    def is_signal(self) -> bool:
        return self.kind in "biufc" and math.prod(self.shape) > 1


# Branches open lazily, as a data set may hold thousands of arrays and only one is wanted.
_Branch = dict[str, Callable[[], Any]]
_Node = _Leaf | _Branch


def is_archive(source: InputFile) -> bool:
    require_file(source.path)
    with about(source.path):
        return _opener(source) is not None


def read_array(source: InputFile, most_rows: str | None = None) -> Stored:
    """`most_rows` names the limit on its shorter axis."""
    require_file(source.path)
    with about(source.path), parsing("an array file"):
        opener = _opener(source)
        if opener is None:
            raise InputError("not a NumPy, MATLAB or HDF5 file")
        with opener(source) as root:
            leaf, ancestors, path = _locate(root, source)
            limits.check("numbers in an array", math.prod(leaf.shape))
            frames = max(leaf.shape, default=1)
            rows = math.prod(leaf.shape) // max(frames, 1)
            if most_rows and rows > limits.LIMITS[most_rows] + _SPARE_ROWS:
                limits.check(most_rows, rows)
            rate = _number(ancestors, _RATE_NAME)
            if rate is not None and not 0 < rate < np.inf:
                raise InputError(f"gives its rate as {rate:g} Hz; mend that")
            padding = _number(ancestors, _PADDING_NAME) or 0.0
            times = _times(ancestors, path, frames)
            return Stored(leaf.load(), rate, _names(ancestors), times, padding)


def _opener(source: InputFile) -> Callable[[InputFile], Any] | None:
    with source.path.open("rb") as file:
        start = file.read(520)
    if start.startswith(b"\x80") and start[1:2] in b"\2\3\4\5":
        raise InputError("this is a pickle, which is never opened; save it with numpy.save")
    if b"\x89HDF" in (start[:4], start[512:516]):
        return _hdf5
    if start.startswith(b"\x93NUMPY"):
        return _npy
    suffix = source.path.suffix.lower()
    if start.startswith(b"PK\3\4") and suffix not in WORKBOOKS:
        return _npz
    by_suffix = {".mat": _mat, ".npy": _npy, ".npz": _npz, ".h5": _hdf5, ".hdf5": _hdf5}
    return _mat if start.startswith(b"MATLAB 5") else by_suffix.get(suffix)


def _locate(root: _Node, source: InputFile) -> tuple[_Leaf, list[_Branch], list[str]]:
    """Follow the path, and from its end take the only array there is.

    Gives the branches above it too, and the steps from each, the nearest first.
    """
    node, ancestors, walked = root, list[_Branch](), list[str]()
    steps = [step for step in source.member.split("/") if step]
    while steps or isinstance(node, dict):
        steps = steps or _only_signal(node, InputFile(source.path, "/".join(walked)))
        step = steps.pop(0)
        if isinstance(node, _Leaf) and step == "1":
            continue  # MATLAB's cell of one array is read as the array
        if step == "1" and steps and steps[0] != "1" and _is_row_of_arrays(node):
            continue  # and a cell of one row as that row, as in CND with a single feature
        if isinstance(node, _Leaf) or step not in node:
            there = "one array" if isinstance(node, _Leaf) else listed(list(node), _MOST_LISTED)
            raise InputError(f"{'/'.join(walked) or 'the file'} has no {step!r}, but {there}")
        ancestors.insert(0, node)
        node = node[step]()
        walked.append(step)
    if node.kind == "O":
        raise InputError("holds pickled objects, which are never opened; save a numeric array")
    return node, ancestors, walked[::-1]


def _is_row_of_arrays(node: _Node) -> bool:
    return isinstance(node, dict) and "1" in node and isinstance(node["1"](), _Leaf)


def _only_signal(node: _Node, place: InputFile) -> list[str]:
    found = list(islice(_signals(node, []), 4 * _MOST_LISTED))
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


def _signals(node: _Node, path: list[str]) -> Iterator[list[str]]:
    if isinstance(node, _Leaf):
        yield from [path] * node.is_signal
    elif len(path) < _DEEPEST:
        for name, child in node.items():
            yield from _signals(child(), [*path, name])


def _nearest(ancestors: list[_Branch], pattern: re.Pattern[str]) -> Iterator[_Node]:
    return (child() for up in ancestors for name, child in up.items() if pattern.fullmatch(name))


def _number(ancestors: list[_Branch], pattern: re.Pattern[str]) -> float | None:
    for node in _nearest(ancestors, pattern):
        if isinstance(node, _Leaf) and node.kind in "iuf" and math.prod(node.shape) == 1:
            return float(node.load().item())
    return None


def _times(ancestors: list[_Branch], path: list[str], frames: int) -> np.ndarray | None:
    """A time vector beside the array, or in a cell beside its cell, as FieldTrip has it."""
    for height, (branch, own) in enumerate(zip(ancestors[:2], path, strict=False)):
        for name in branch:
            if name == own or not _TIME_NAME.fullmatch(name):
                continue
            node = branch[name]()
            if height and isinstance(node, dict) and path[0] in node:
                node = node[path[0]]()
            is_vector = isinstance(node, _Leaf) and math.prod(node.shape) == frames
            if is_vector and node.kind in "iuf" and max(node.shape, default=0) == frames > 2:
                return np.ravel(node.load())
    return None


def _names(ancestors: list[_Branch]) -> list[str] | None:
    def texts(node: _Node) -> list[str]:
        if isinstance(node, _Leaf):
            is_text = node.kind in "US" and math.prod(node.shape) <= _MOST_LABELS
            return list(node.load().astype(str).ravel()) if is_text else []
        children = [node["labels"]] if "labels" in node else node.values()  # EEGLAB's chanlocs
        return [str(text).strip() for child in children for text in texts(child())]

    return next(filter(None, map(texts, _nearest(ancestors, _LABEL_NAME))), None)


def _in_memory(value: Any) -> _Node:
    if hasattr(value, "_fieldnames"):  # a MATLAB struct that SciPy has left as it was
        value = {name: getattr(value, name) for name in value._fieldnames}
    if isinstance(value, dict):
        return {name: partial(_in_memory, v) for name, v in value.items() if name[:2] != "__"}
    if isinstance(value, list) or (np.ndim(value) and np.asarray(value).dtype == object):
        return {str(number): partial(_in_memory, v) for number, v in enumerate(value, 1)}
    array = np.asarray(value)
    return _Leaf(array.shape, array.dtype.kind, lambda: array)


def _numpy_leaf(open_file: Callable[[], IO[bytes]], load: Callable[[], np.ndarray]) -> _Leaf:
    with open_file() as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
    return _Leaf(shape, dtype.kind, load)


@contextmanager
def _npy(source: InputFile) -> Iterator[_Node]:
    yield _numpy_leaf(lambda: source.path.open("rb"), partial(np.load, source.path, mmap_mode="r"))


@contextmanager
def _npz(source: InputFile) -> Iterator[_Node]:
    with zipfile.ZipFile(source.path) as archive:

        def leaf(name: str) -> _Leaf:
            opened = partial(archive.open, name)
            return _numpy_leaf(opened, lambda: np.lib.format.read_array(opened()))

        yield {name[:-4]: partial(leaf, name) for name in archive.namelist() if name[-4:] == ".npy"}


@contextmanager
def _mat(source: InputFile) -> Iterator[_Node]:
    from scipy.io import loadmat, whosmat

    variables = whosmat(source.path)
    for _, shape, _ in variables:
        limits.check("numbers in an array", math.prod(shape))

    def load(name: str) -> _Node:
        return _in_memory(loadmat(source.path, variable_names=[name], simplify_cells=True)[name])

    yield {name: partial(load, name) for name, _, _ in variables if name[:2] != "__"}


@contextmanager
def _hdf5(source: InputFile) -> Iterator[_Node]:
    import h5py

    first_ways: dict[Any, object] = {}

    def node(item: Any, way: object) -> _Node:
        """`way` is the link that led here. A branch is entered by one only, as links may circle."""
        if item is None:  # a link to nothing
            return {}
        is_cell = isinstance(item, h5py.Dataset) and h5py.check_ref_dtype(item.dtype)
        is_branch = is_cell or isinstance(item, h5py.Group)
        if is_branch and first_ways.setdefault(item.id, way) != way:
            return {}
        if isinstance(item, h5py.Group):
            children = {name: partial(child, item, name) for name in item if name[0] != "#"}
            return rates_of(item) | children
        if (
            not isinstance(item, h5py.Dataset)
            or item.attrs.get("MATLAB_empty")
            or item.shape is None
        ):
            return _in_memory(np.empty(0))
        matlab_class = item.attrs.get("MATLAB_class")
        if (is_cell or matlab_class == b"char") and item.size > _MOST_LABELS:
            return {}
        if is_cell:
            return cell(np.squeeze(item[()].T), item.id)
        if matlab_class == b"char":
            return _in_memory("".join(map(chr, item[()].ravel())))
        if h5py.check_string_dtype(item.dtype):
            return _Leaf(item.shape, "U", lambda: np.array(item.asstr()[()], str))
        return _Leaf(item.shape, item.dtype.kind, lambda: item[()].T if matlab_class else item[()])

    def rates_of(item: Any) -> _Branch:
        names = filter(_RATE_NAME.fullmatch, item.attrs)
        return {name: partial(_in_memory, item.attrs[name]) for name in names}

    def child(group: Any, name: str) -> _Node:
        return node(group.get(name), (group.id, name))

    def cell(references: Any, way: object) -> _Node:
        if not np.ndim(references):
            return node(file[np.asarray(references).item()], way)
        parts = enumerate(references, 1)
        return {str(number): partial(cell, part, (way, number)) for number, part in parts}

    with h5py.File(source.path, "r") as file:
        yield node(file, None)
