"""Numba, with somewhere to keep compiled code, ours and librosa's."""

import atexit
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event
from numba.core.registry import cpu_target


def _ensure_cache() -> None:
    """Fall back on a temporary cache where neither the install nor the home folder is writable."""
    try:
        numba.njit(cache=True)(_ensure_cache)
    except RuntimeError:
        numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="neurosep-")
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)


class _Announcer(event.Listener):
    """Says, once, why a first run is slow. It is asked by the environment, which workers share."""

    def on_start(self, compiling: Any) -> None:
        is_kept = compiling.data["dispatcher"].stats.cache_path is not None
        if is_kept and os.environ.pop("NEUROSEP_TELL_COMPILING", ""):
            with suppress(OSError):
                os.write(2, b"compiling for this machine; later runs will start sooner\n")

    def on_end(self, compiling: Any) -> None:
        pass


_ensure_cache()
event.register("numba:compile", _Announcer())

_CPU = f"{zlib.crc32(repr(cpu_target.target_context.codegen().magic_tuple()).encode()):08x}"


def _compiler(**options: bool) -> Callable[[Any], Any]:
    def compile_function(function: Any) -> Any:
        # Numba tells CPUs apart in its index, but numbers their files as they come. So nodes that
        # start together on a shared disk could take each other's. The name keeps them apart.
        function.__qualname__ += f"_{_CPU}"
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)

    return compile_function


compiled = _compiler()
vectorised = _compiler(fastmath=True)  # sums may be reordered, so that loops become vectors
