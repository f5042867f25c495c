"""Compile functions with Numba, and keep the compiled code, both ours and librosa's."""

import atexit
import inspect
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import event
from numba.core.registry import cpu_target

_NOTICE = b"neurosep is compiling the code that this task needs. The next run will be quicker.\n"


def _cache_folder() -> Path:
    """Return the cache's folder. It is temporary if no lasting folder can be written."""
    try:
        return Path(numba.njit(cache=True)(_cache_folder).stats.cache_path)
    except RuntimeError:
        numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="neurosep-")
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)
        return Path(numba.config.CACHE_DIR)


class _Announcer(event.Listener):
    """The announcer says once why a first run is slow, if an environment variable asks it to."""

    def on_start(self, compiling: Any) -> None:
        is_kept = compiling.data["dispatcher"].stats.cache_path is not None
        if is_kept and os.environ.pop("NEUROSEP_TELL_COMPILING", ""):
            with suppress(OSError):
                os.write(2, _NOTICE)

    def on_end(self, compiling: Any) -> None:
        pass


_CACHE = _cache_folder()
event.register("numba:compile", _Announcer())

_CPU = f"{zlib.crc32(repr(cpu_target.target_context.codegen().magic_tuple()).encode()):08x}"
_LONGEST_WAIT_SECONDS = 600


def import_in_turn(package: str, *modules: str) -> None:
    """Import modules that compile as they load, in one process at a time until that is done.

    Numba keeps a ufunc in two files. If two processes write one each, every later run crashes:
    https://github.com/numba/numba/issues/10128
    """
    installed = Path(inspect.getfile(import_module(package))).stat().st_mtime_ns
    versions = f"{installed}_{_CPU}_{numba.__version__}_{sys.implementation.cache_tag}"
    done = _CACHE / f"{package}_{versions}.compiled"
    with ExitStack() as turn:
        if not done.exists():
            with suppress(OSError):  # a disk may have no locks
                lock = FileLock(_CACHE / f"{package}.lock", timeout=_LONGEST_WAIT_SECONDS)
                turn.enter_context(lock)
        for module in modules:
            import_module(f"{package}.{module}")
        with suppress(OSError):
            done.touch()


@cache
def _checksum_of_sources(folder: Path) -> str:
    """Hash a folder's modules, as compiled code includes the functions that it uses from there."""
    files = [Path(__file__), *sorted(folder.glob("*.py"))]
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, files))):08x}"


def _compiler(**options: bool) -> Callable[[Any], Any]:
    def compile_function(function: Any) -> Any:
        # Numba tells CPUs apart in its index, but numbers their files as they come. So nodes that
        # start together on a shared disk could take each other's. The name keeps them apart.
        # Numba notices edits only in the function's own file, so the name covers the others.
        sources = _checksum_of_sources(Path(inspect.getfile(function)).parent)
        function.__qualname__ += f"_{_CPU}_{sources}"
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)

    return compile_function


compiled = _compiler()
vectorised = _compiler(fastmath=True)  # sums may be reordered, so that loops become vectors
