import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from neurosep.arrays import unit_rows
from neurosep.nmf import kernel, updates
from tests.support import ROOT

COMPARISON = """
import numpy as np, neurosep
rng = np.random.default_rng(0)
arrays = [rng.random(shape) for shape in [(67, 131), (67, 7), (7, 131), (3, 131)]]
exact = neurosep.contrastive_nmf(*arrays, delta=2, n_iter=20)[1]
fused = neurosep.contrastive_nmf(*map(np.float32, arrays), delta=2, n_iter=20)[1]
print(np.abs(fused - exact).max(), neurosep.__file__)
"""


def problem(bins, frames, components, rows, held=0):
    rng = np.random.default_rng([bins, frames])
    shapes = [(bins, frames), (bins, components), (components, frames), (rows, frames)]
    v, w, h, side = (rng.random(shape) + 0.01 for shape in shapes)
    attended = rng.random(components) < 0.5
    penalty = updates.Penalty(unit_rows(side), attended, 2.0, 0.1, 0.2, min(held, components))
    return v, updates.rescaled(w, h), penalty._replace(held_spectra=min(held * rows, components))


def compared_elsewhere(**environment):
    call = [sys.executable, "-c", COMPARISON]
    error, path = subprocess.check_output(call, env=os.environ | environment, text=True).split()
    return float(error), path


@given(*(st.integers(1, most) for most in (140, 200, 41)), st.integers(0, 5), st.integers(0, 2))
@example(1, 1, 1, 1, 0)
@example(64, 128, 32, 16, 0)
@example(65, 129, 33, 1, 2)
def test_agrees_with_numpy_at_any_shape(bins, frames, components, rows, held):
    v, factors, penalty = problem(bins, frames, components, rows, held)
    fused = kernel.iterate(kernel.tile(v), factors, penalty, 4, threads=2)
    for found, expected in zip(fused, updates.iterate(v, factors, penalty, 4), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-8)


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_threads_do_not_change_a_bit(threads):
    v, factors, penalty = problem(200, 700, 12, 3)
    alone, shared = (kernel.iterate(kernel.tile(v), factors, penalty, 20, n) for n in (1, threads))
    assert all(map(np.array_equal, alone, shared))


def test_unused_entries_do_not_decay_into_denormal_numbers():
    v, factors, _ = problem(40, 80, 4, 0)
    v[:20, :40] = v[20:, 40:] = updates.EPSILON
    w, h = kernel.iterate(kernel.tile(v), factors, updates.plain_penalty(factors), 2000)
    assert w.min() * h.min() > np.finfo(np.float32).tiny


@pytest.mark.slow
def test_is_right_on_a_cpu_with_narrow_vectors(tmp_path):
    error, _ = compared_elsewhere(NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path))
    assert error < 1e-4


@pytest.mark.slow
def test_works_where_neither_the_install_nor_the_home_folder_can_be_written(tmp_path):
    """Files stand where the cache folders would go, which stops a superuser too."""
    package = tmp_path / "neurosep"
    shutil.copytree(ROOT / "neurosep", package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    home = str(package / "__pycache__")
    error, path = compared_elsewhere(HOME=home, XDG_CACHE_HOME=home, NUMBA_CACHE_DIR="")
    assert error < 1e-4
    assert path.startswith(str(package))
