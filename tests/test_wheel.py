import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import ROOT, SAMPLES, audio, improvement, in_process_of_its_own


@pytest.mark.slow
def test_the_wheel_alone_separates_the_sample():
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = Path("dist").glob("*.whl")
    zipfile.ZipFile(wheel).extractall("site")
    installed = os.environ | {"PYTHONPATH": "site"}
    command = ["separate", SAMPLES / "mix.wav", "--side", SAMPLES / "h.npy", "-o", "out"]
    assert in_process_of_its_own(*command, env=installed).returncode == 0
    report = ["report", ROOT / "tests/stored/study_1_0"]  # its templates must be in the wheel
    assert in_process_of_its_own(*report, env=installed).returncode == 0
    assert list(Path("site").rglob("*.nbi")), "it ran from the checkout, not from the wheel"
    assert (
        improvement(*map(audio, [SAMPLES / "flute.wav", "out/target.wav", SAMPLES / "mix.wav"])) > 5
    )
