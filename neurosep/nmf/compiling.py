"""Make sure that Numba has somewhere to keep compiled code, ours and librosa's."""

import atexit
import shutil
import tempfile

import numba


def ensure_cache() -> None:
    """Fall back on a temporary cache where neither the install nor the home folder is writable."""
    try:
        numba.njit(cache=True)(ensure_cache)
    except RuntimeError:
        numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="neurosep-")
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)
