"""Open NumPy files, and MATLAB files up to v7, as trees of nodes."""

import math
import threading
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from neurosep import limits
from neurosep.files.arrays.nodes import MATLAB_OBJECT, Branch, Leaf, Node, as_node
from neurosep.files.text import as_text

# NumPy parses headers with `ast`, which can fail in two threads at once before Python 3.11.8.
_PARSING = threading.Lock()


def _alone(read: Callable[[], Any]) -> Any:
    with _PARSING:
        return read()


def _read_numpy_header(open_file: Callable[[], IO[bytes]], load: Callable[[], np.ndarray]) -> Leaf:
    with open_file() as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, _, dtype = _alone(partial(read, file))
    return Leaf(shape, dtype.kind, partial(_alone, load))


@contextmanager
def open_npy(path: Path) -> Iterator[Node]:
    """Open a `.npy` file, and yield its array as a leaf that is memory-mapped when loaded."""
    yield _read_numpy_header(lambda: path.open("rb"), partial(np.load, path, mmap_mode="r"))


@contextmanager
def open_npz(path: Path) -> Iterator[Node]:
    """Open a `.npz` file, and yield a branch that has a leaf for each of its arrays."""
    with zipfile.ZipFile(path) as archive:

        def leaf(name: str) -> Leaf:
            """Describe one of the archive's arrays from its header, without reading the values."""
            opened = partial(archive.open, name)
            return _read_numpy_header(opened, lambda: np.lib.format.read_array(opened()))

        yield {name[:-4]: partial(leaf, name) for name in archive.namelist() if name[-4:] == ".npy"}


@contextmanager
def open_mat(path: Path) -> Iterator[Node]:
    """Open a MATLAB file of v7 or earlier, and yield a branch with a node for each variable."""
    from scipy.io.matlab import loadmat, varmats_from_mat, whosmat

    def load(name: str) -> Node:
        """Load a variable in its MATLAB class, unless that would drop an imaginary part.

        The stored type is no guide to the class, as MATLAB may store the double 1.0 in one byte.
        """
        read = partial(loadmat, path, variable_names=[name], simplify_cells=True, spmatrix=False)
        with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
            try:
                return as_node(read(mat_dtype=True)[name])
            except np.exceptions.ComplexWarning:
                return as_node(read()[name])

    tree: Branch = {}
    try:
        variables = whosmat(path)
    except TypeError:  # SciPy cannot list a MATLAB object, so try each variable alone.
        variables = []
        with path.open("rb") as file:
            for name, alone in varmats_from_mat(file):
                try:
                    variables += whosmat(alone)
                # Before SciPy 1.18, an object's name is found only inside the object.
                except TypeError:
                    own = as_text(loadmat(alone)[name][0][0]) if name == "None" else name
                    tree[own] = lambda: MATLAB_OBJECT
    for _, shape, kind in variables:
        if kind != "sparse":
            limits.check("numbers in an array", math.prod(shape))
    yield tree | {name: partial(load, name) for name, _, _ in variables if name[:2] != "__"}
