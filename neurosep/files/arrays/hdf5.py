"""Read HDF5 files, including MATLAB v7.3 files, and find the other files that they link to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from neurosep.errors import InputError
from neurosep.files.arrays import nodes
from neurosep.files.arrays.nodes import Branch, Leaf, Node, as_node


@contextmanager
def open_tree(path: Path) -> Iterator[Node]:
    """Open an HDF5 file, and yield the root of its tree of groups, cells and datasets."""
    first_ways: dict[Any, object] = {}

    def enter(item: Any, way: object) -> Node:
        """Return an HDF5 object as a node, where `way` identifies the link that led to it.

        Links may form a cycle, so a branch is opened only through the first link that reached it.
        """
        if not isinstance(item, h5py.Group | h5py.Dataset):  # For example, the link is broken.
            return {}
        if "MATLAB_object_decode" in item.attrs or "MATLAB_sparse" in item.attrs:
            return nodes.MATLAB_OBJECT
        if isinstance(item, h5py.Dataset) and not h5py.check_ref_dtype(item.dtype):
            return _as_leaf(item)
        if first_ways.setdefault(item.id, way) != way:
            return {}
        if isinstance(item, h5py.Group):
            children = {name: partial(enter_child, item, name) for name in item if name[0] != "#"}
            return _read_attributes(item) | children
        return enter_cell(np.squeeze(item[()].T), item.id) if item.size <= nodes.MOST_LABELS else {}

    def enter_child(group: Any, name: str) -> Node:
        """Return the named member of a group as a node."""
        return enter(group.get(name), (group.id, name))

    def enter_cell(references: Any, way: object) -> Node:
        """Return a MATLAB cell array, which is stored as references, as a node."""
        if not np.ndim(references):
            return enter(file[np.asarray(references).item()], way)
        parts = enumerate(references, 1)
        return {str(number): partial(enter_cell, part, (way, number)) for number, part in parts}

    with h5py.File(path, "r") as file:
        yield enter(file, None)


def find_linked_files(path: Path) -> list[Path]:
    """Return the other files that hold part of this file's content, directly or indirectly."""
    found = [path.resolve()]

    def visit(file: Any, name: str, link: Any) -> None:
        """Add the files that one link leads to, unless they have already been found."""
        targets = []
        if isinstance(link, h5py.ExternalLink):
            targets = _find_targets(link.filename, file, "HDF5_EXT_PREFIX")
        elif isinstance(link, h5py.HardLink) and isinstance(item := file[name], h5py.Dataset):
            targets = [target for places in _find_storage(item).values() for target in places]
        found.extend(target for target in dict.fromkeys(targets) if target not in found)

    for holder in found:
        # Skip raw storage, which is not HDF5, and damaged files, which are refused when read.
        with suppress(OSError, RuntimeError, KeyError), h5py.File(holder, "r") as file:
            file.visititems_links(partial(visit, file))
    return found[1:]


def _as_leaf(dataset: Any) -> Node:
    matlab_class = np.asarray(dataset.attrs.get("MATLAB_class", "")).astype(str).item()
    if dataset.attrs.get("MATLAB_empty") or dataset.shape is None:
        return as_node("" if matlab_class == "char" else np.empty(0))
    if matlab_class == "char":
        rows: Any = np.atleast_2d(dataset[()].T) if dataset.size <= nodes.MOST_LABELS else []
        return as_node(np.array(["".join(map(chr, row)) for row in rows], str))

    def load() -> np.ndarray:
        """Read the dataset's values, with a MATLAB array's axes in MATLAB's order."""
        for name, places in _find_storage(dataset).items():
            if not places:  # HDF5 would silently return zeros.
                raise InputError(
                    f"The array's values are stored in {name}, which is missing. Restore that file."
                )
        if matlab_class == "logical":
            return dataset[()].T.astype(bool)
        return np.asarray(dataset[()].T if matlab_class else dataset[()])

    kind = "S" if h5py.check_string_dtype(dataset.dtype) else dataset.dtype.kind
    return Leaf(dataset.shape, kind, load, _read_attributes(dataset))


def _read_attributes(item: Any) -> Branch:
    """Return only the attributes that give a rate or channel names.

    Any other attribute could be mistaken for the array that the user wants.
    """
    patterns = (nodes.RATE_NAME, nodes.LABEL_NAME)
    names = [name for name in item.attrs if any(each.fullmatch(name) for each in patterns)]
    return {name: partial(as_node, item.attrs[name]) for name in names}


def _find_storage(dataset: Any) -> dict[str, list[Path]]:
    """Map each file that a virtual or external dataset names to the paths where it is found."""
    if dataset.is_virtual:
        names = [each.file_name for each in dataset.virtual_sources() if each.file_name != "."]
        return {name: _find_targets(name, dataset.file, "HDF5_VDS_PREFIX") for name in names}
    names = [name for name, _, _ in dataset.external or []]
    return {name: _find_targets(name, dataset.file, "HDF5_EXTFILE_PREFIX") for name in names}


def _find_targets(name: str, holder: Any, variable: str) -> list[Path]:
    """Return every existing file that HDF5 might open for this name.

    `variable` is the environment variable that adds folders to HDF5's search.
    """
    beside = Path(holder.filename).parent
    prefixes = os.environ.get(variable, "").replace("${ORIGIN}", str(beside)).split(os.pathsep)
    folders = [beside, Path(), *map(Path, prefixes)]
    places = [folder / end for folder in folders for end in (name, Path(name).name)]
    return [place.resolve() for place in places if place.is_file()]
