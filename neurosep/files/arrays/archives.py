"""Arrays inside files: NumPy, MATLAB and HDF5, seen as trees of named or numbered nodes."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, about, parsing, require_file

_RATE_NAMES = ("rate", "fs", "srate", "sfreq", "fsample")
_LABEL_NAMES = ("channels", "ch_names", "label", "labels", "chanlocs")
_MOST_LISTED, _DEEPEST = 8, 12


class Stored(NamedTuple):
    values: np.ndarray
    rate: float | None = None  # as the file gives it, beside or above the array
    names: list[str] | None = None  # of channels, likewise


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


def read_array(source: InputFile) -> Stored:
    require_file(source.path)
    with about(source.path), parsing("an array file"):
        opener = _opener(source)
        if opener is None:
            raise InputError("not a NumPy, MATLAB or HDF5 file")
        with opener(source) as root:
            leaf, ancestors = _locate(root, source)
            limits.check("numbers in an array", math.prod(leaf.shape))
            return Stored(leaf.load(), _rate(ancestors), _names(ancestors))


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
    if start.startswith(b"PK\3\4") and suffix not in (".xlsx", ".ods"):
        return _npz
    by_suffix = {".mat": _mat, ".npy": _npy, ".npz": _npz, ".h5": _hdf5, ".hdf5": _hdf5}
    return _mat if start.startswith(b"MATLAB 5") else by_suffix.get(suffix)


def _locate(root: _Node, source: InputFile) -> tuple[_Leaf, list[_Branch]]:
    """Follow the path, and from its end take the only array there is."""
    node, ancestors, walked = root, list[_Branch](), list[str]()
    steps = [step for step in source.member.split("/") if step]
    while steps or isinstance(node, dict):
        steps = steps or _only_signal(node, InputFile(source.path, "/".join(walked)))
        step = steps.pop(0)
        if isinstance(node, _Leaf) and step == "1":
            continue  # MATLAB's cell of one array is read as the array
        if isinstance(node, _Leaf) or step not in node:
            there = "one array" if isinstance(node, _Leaf) else _some(list(node))
            raise InputError(f"{'/'.join(walked) or 'the file'} has no {step!r}, but {there}")
        ancestors.insert(0, node)
        node = node[step]()
        walked.append(step)
    if node.kind == "O":
        raise InputError("holds pickled objects, which are never opened; save a numeric array")
    return node, ancestors


def _only_signal(node: _Node, place: InputFile) -> list[str]:
    found = list(islice(_signals(node, []), _MOST_LISTED + 1))
    if not found:
        raise InputError("holds no numeric array (pickled objects are never opened)")
    if len(found) > 1:
        named = [
            InputFile(place.path, "/".join([place.member, *path]).strip("/")) for path in found
        ]
        raise InputError(f"holds several arrays; name one: {_some(list(map(str, named)))}")
    return found[0]


def _signals(node: _Node, path: list[str]) -> Iterator[list[str]]:
    if isinstance(node, _Leaf):
        yield from [path] * node.is_signal
    elif len(path) < _DEEPEST:
        for name, child in node.items():
            yield from _signals(child(), [*path, name])


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + ", …" * (len(names) > _MOST_LISTED)


def _nearest(ancestors: list[_Branch], names: tuple[str, ...]) -> Iterator[_Node]:
    return (child() for up in ancestors for name, child in up.items() if name.lower() in names)


def _rate(ancestors: list[_Branch]) -> float | None:
    for node in _nearest(ancestors, _RATE_NAMES):
        if isinstance(node, _Leaf) and node.kind in "iuf" and math.prod(node.shape) == 1:
            return float(node.load().item())
    return None


def _names(ancestors: list[_Branch]) -> list[str] | None:
    def texts(node: _Node) -> list[str]:
        if isinstance(node, _Leaf):
            return list(node.load().astype(str).ravel()) if node.kind in "US" else []
        children = [node["labels"]] if "labels" in node else node.values()  # EEGLAB's chanlocs
        return [str(text).strip() for child in children for text in texts(child())]

    return next(filter(None, map(texts, _nearest(ancestors, _LABEL_NAMES))), None)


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

    def node(item: Any) -> _Node:
        if isinstance(item, h5py.Group):
            rates = {name: item.attrs[name] for name in item.attrs if name.lower() in _RATE_NAMES}
            children = {name: partial(child, item, name) for name in item if name[0] != "#"}
            return {**{name: partial(_in_memory, rate) for name, rate in rates.items()}, **children}
        if h5py.check_ref_dtype(item.dtype):
            return cell(np.squeeze(item[()].T))
        matlab_class = item.attrs.get("MATLAB_class")
        if item.attrs.get("MATLAB_empty") or item.shape is None:
            return _in_memory(np.empty(0))
        if matlab_class == b"char":
            return _in_memory("".join(map(chr, item[()].ravel())))
        if h5py.check_string_dtype(item.dtype):
            return _Leaf(item.shape, "U", lambda: np.array(item.asstr()[()], str))
        return _Leaf(item.shape, item.dtype.kind, lambda: item[()].T if matlab_class else item[()])

    def child(group: Any, name: Any) -> _Node:
        return node(group[name])

    def cell(references: Any) -> _Node:
        if not np.ndim(references):
            return child(file, np.asarray(references).item())
        return {str(number): partial(cell, part) for number, part in enumerate(references, 1)}

    with h5py.File(source.path, "r") as file:
        yield node(file)
