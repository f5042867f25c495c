"""Numba, with somewhere to keep compiled code, ours and librosa's."""

import atexit
import shutil
import tempfile

import numba


def _ensure_cache() -> None:
    """Fall back on a temporary cache where neither the install nor the home folder is writable."""
    try:
        numba.njit(cache=True)(_ensure_cache)
    except RuntimeError:
        numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="neurosep-")
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)


_ensure_cache()

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
# Sums may also be reordered, so that loops become vector instructions.
vectorised = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
