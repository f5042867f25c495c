import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

from tests.support import ROOT

CALLER = """from neurosep.compiling import compiled
from kernels.constants import FACTOR

@compiled
def scaled(x):
    return FACTOR * x
"""
# Says whether the other process came in while this one was importing.
WAITING = """import os, pathlib, sys, time
here = pathlib.Path(f"{os.getpid()}.here")
here.touch()
deadline = time.monotonic() + float(sys.argv[1])
while time.monotonic() < deadline and not os.path.exists("met"):
    if len(list(pathlib.Path().glob("*.here"))) == 2:
        pathlib.Path("met").touch()
    time.sleep(0.01)
here.unlink()
"""


@pytest.mark.slow
def test_an_upgrade_of_another_file_reaches_compiled_code():
    Path("kernels").mkdir()
    Path("kernels/caller.py").write_text(CALLER)
    script = "from kernels.caller import scaled; print(scaled(1), len(scaled.stats.cache_hits))"
    printed = []
    for factor in (2, 2, 30):
        Path("kernels/constants.py").write_text(f"FACTOR = {factor}\n")
        printed.append(subprocess.check_output([sys.executable, "-Bc", script], text=True))
    assert printed == ["2 0\n", "2 1\n", "30 0\n"]


@pytest.mark.slow
def test_runs_take_turns_to_import_only_until_it_is_compiled():
    Path("library").mkdir()
    Path("library/__init__.py").touch()
    Path("library/slow.py").write_text(WAITING)
    script = "from neurosep.compiling import import_in_turn; import_in_turn('library', 'slow')"
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}

    def two_runs_meet(seconds):
        command = [sys.executable, "-c", script, str(seconds)]
        runs = [subprocess.Popen(command, env=fresh) for _ in range(2)]
        assert [run.wait() for run in runs] == [0, 0]
        return Path("met").exists()

    assert not two_runs_meet(seconds=1.5)
    assert two_runs_meet(seconds=60)


def test_features_load_no_more_of_librosa_out_of_turn(stems):
    script = """import sys
import neurosep.clustering.audio_features
from neurosep.cli import neurosep
loaded = set(sys.modules)
neurosep(["features", "mix.wav", "-o", "features.csv", "--quiet"], standalone_mode=False)
print([name for name in set(sys.modules) - loaded if name.startswith("librosa")])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines()[-1] == "[]"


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
