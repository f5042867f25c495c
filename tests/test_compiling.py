import subprocess
import sys
from importlib import import_module
from pathlib import Path

from numba.core.dispatcher import Dispatcher

from tests.support import ROOT

CALLER = """from neurosep.compiling import compiled
from kernels.constants import FACTOR

@compiled
def scaled(x):
    return FACTOR * x
"""


def test_an_upgrade_of_another_file_reaches_compiled_code():
    Path("kernels").mkdir()
    Path("kernels/caller.py").write_text(CALLER)
    script = "from kernels.caller import scaled; print(scaled(1), len(scaled.stats.cache_hits))"
    printed = []
    for factor in (2, 2, 30):
        Path("kernels/constants.py").write_text(f"FACTOR = {factor}\n")
        printed.append(subprocess.check_output([sys.executable, "-Bc", script], text=True))
    assert printed == ["2 0\n", "2 1\n", "30 0\n"]


def test_compiled_code_uses_nothing_from_another_folder():
    checked = 0
    for path in (ROOT / "neurosep").glob("*/*.py"):
        source = path.read_text(encoding="utf-8")
        if "from neurosep.compiling import" not in source:
            continue
        package = f"neurosep.{path.parent.name}"
        imports = [line for line in source.splitlines() if line.startswith("from neurosep.")]
        foreign = {
            name
            for line in imports
            if not line.startswith(f"from {package}")
            for name in line.partition(" import ")[2].split(", ")
        }
        for member in vars(import_module(f"{package}.{path.stem}")).values():
            if isinstance(member, Dispatcher) and member.__module__.endswith(path.stem):
                assert not foreign & set(member.py_func.__code__.co_names), member
                checked += 1
    assert checked > 10
