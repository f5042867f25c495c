"""Run the manual's closed-loop study from end to end, through LSL and JACK."""

import re
import shlex
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from benchmarks.rig import JACK_RATE, Amplifier
from neurosep.live.layout import Layout
from tests.cli.listener import NAMES
from tests.cli.sessions import began, published_by, report_of, session
from tests.support import (
    RATE,
    SIDE_RATE,
    blocks,
    eeg_for,
    envelope,
    succeeds,
    talkers,
    wait_for,
)


def obey(screen, heard, amplifier, published):
    """Attend to whoever the screen names, and keep in step with the sound through any dropouts."""
    rng = np.random.default_rng(0)

    def read():
        for line in screen:
            now = int((amplifier.clock() - amplifier.start) * SIDE_RATE)
            (attended,) = (x for talker, x in heard.items() if talker in line)
            amplifier.samples[now:] = eeg_for(attended, rng, noise=0.5)[now:]

    reader = threading.Thread(target=read)
    reader.start()
    layout = Layout.of(JACK_RATE, 1, 9.5)
    step, tick = layout.step / JACK_RATE, layout.tick / JACK_RATE
    while reader.is_alive():
        reader.join(0.5)
        with suppress(RuntimeError):  # the session has ended
            # A decision is stamped a step after a tick's end, or later.
            errors = np.array(published.pull_chunk()[1]) - amplifier.start - step
            if len(errors):
                amplifier.start += np.min((errors + tick / 2) % tick - tick / 2)


@pytest.mark.slow
def test_the_manuals_study_calibrates_trains_and_closes_the_loop(name, jack):
    """The manual's script and commands run as written, but with shorter turns and our own rig."""
    study = blocks("live.md", "bash").partition("# The calibration")[2]
    own = {"USB": "system", "actiCHamp": name, "lsl:cues": f"lsl:{name}cues", "ann": name}
    for theirs, ours in own.items():
        study = re.sub(rf"\b{theirs}\b", ours, study)
    commands = [shlex.split(line) for line in study.replace("\\\n", "").splitlines()[1:]]
    script = (
        blocks("live.md", "python").replace('"cues"', f'"{name}cues"').replace('"ann"', f'"{name}"')
    )
    Path("cues.py").write_text(script.replace("TURN_SECONDS = 60", "TURN_SECONDS = 10"))
    reports = []
    for number, (program, *words) in enumerate(x for x in commands if x and x[0] != "#"):
        if program == "python":
            cues = [sys.executable, "-u", *words[:-1]]
        elif words[0] != "live":
            reports.append(succeeds(*words))
        else:
            reports.append(run_block(name, words, cues, talkers(46, number)))
    calibration, listed, trained, closed, found = reports
    assert calibration["steered"] == 0 and listed["trials"] == 4
    assert trained["correlation"] > trained["chance"]
    assert (
        closed["conditions"]["eeg"]["accuracy"] > 0.6 and closed["conditions"]["eeg"]["gain_db"] > 2
    )
    assert closed["conditions"]["sham"]["decoded_accuracy"] > 0.6
    assert "too few" in found["findings"][0]["claim"]

    succeeds("live", closed["output"], "-o", "again")
    for table in ("attention.csv", "decoded.csv", "markers.csv"):
        assert Path("again", table).read_text() == Path(closed["output"], table).read_text()


def run_block(name, words, cues, voices):
    files = [word for word in words if word.endswith(".wav")]
    Path(files[0]).parent.mkdir(exist_ok=True)
    for file, sound in zip(files, [sum(voices), *voices], strict=True):
        sf.write(file, sound / 2, RATE, "FLOAT")
    heard = {Path(file).stem: envelope(x) for file, x in zip(files[1:], voices, strict=True)}
    resting = np.random.default_rng(1).standard_normal((46 * SIDE_RATE, len(NAMES)))
    folder = words[-1]
    with (
        subprocess.Popen(cues, stdout=subprocess.PIPE, text=True) as experiment,
        Amplifier(name, resting, SIDE_RATE, NAMES, source_id=name) as amplifier,
    ):
        try:
            with session(*words[1:-2], folder=folder) as process:
                amplifier.start = began(folder)
                labels = [Path(file).name for file in files[1:]]
                published = wait_for(lambda: published_by(process, labels))
                obey(experiment.stdout, heard, amplifier, published)
                return report_of(process)
        finally:
            experiment.kill()
