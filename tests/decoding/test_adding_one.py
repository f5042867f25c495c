"""The manual's new decoder, added from another package just as the manual says."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from tests.support import (
    RATE,
    SIDE_RATE,
    audio,
    envelope,
    improvement,
    in_process_of_its_own,
    install_from_the_manual,
    refuses,
    succeeds,
    talkers,
)

pytestmark = pytest.mark.slow


def run(*words):
    done = in_process_of_its_own(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def listen(number):
    """The attended voice sets the power of two channels, and leaves no linear trace."""
    attended, ignored = talkers(30, number)
    eeg = np.random.default_rng(number).standard_normal((30 * SIDE_RATE, 8))
    eeg[:, :2] *= 0.2 + np.abs(envelope(attended))[:, None] / envelope(attended).std()
    np.savez(f"{number}.npz", eeg=eeg, rate=SIDE_RATE)
    for name, sound in {"a": attended, "b": ignored, "mix": attended + ignored}.items():
        sf.write(f"{name}{number}.wav", sound, RATE, "FLOAT")
    return f"{number}.npz,a{number}.wav,b{number}.wav\n"


def test_a_non_linear_decoder_from_another_package_runs_through_every_command():
    package = install_from_the_manual("Power", "decoders")
    *training, new = map(listen, range(4))
    Path("old.csv").write_text("".join(["eeg,stimulus,ignored\n", *training]))
    Path("new.csv").write_text("eeg,stimulus,ignored\n" + new)
    assert succeeds("train", "old.csv", "-o", "linear.npz")["correlation"] < 0.1

    trained = run(
        "train", "old.csv", "--method", "power", "--smoothing", 7, "--plot", "-o", "d.npz"
    )
    assert trained["correlation"] > 0.3 and trained["settings"]["smoothing"] == 7
    tested = run("test", "new.csv", "--decoder", "d.npz", "--windows", 5, "-o", "tested")
    assert tested["accuracy"][0]["accuracy"] == 1 and not tested["trained_on"]
    assert run("decode", "0.npz", "--decoder", "d.npz", "-o", "side.npz")["held_out"]

    steering = ["mix3.wav", "--eeg", "3.npz", "--decoder", "d.npz"]
    steering += ["--stem", "a3.wav", "--stem", "b3.wav"]
    for command in ("separate", "live"):
        assert run(command, *steering, "-o", command)["attended"] == "a3.wav"
        sounds = map(audio, ["a3.wav", f"{command}/target.wav", "mix3.wav"])
        assert improvement(*(sound[15 * RATE :] for sound in sounds)) > 6
    run("report", "tested", "d.npz")
    assert "of the kind “power”" in Path("report/report.html").read_text(encoding="utf-8")

    shutil.rmtree(package)
    assert "'their-lab'" in refuses("decode", "3.npz", "--decoder", "d.npz", "-o", "x.npz")
