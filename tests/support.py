"""Small signals and checks that the tests share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from click.testing import CliRunner
from scipy import signal

from neurosep.cli import neurosep as command_group

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
COMMAND = [sys.executable, "-m", "neurosep"]
RATE, SIDE_RATE = 8000, 64


def research_data(name):
    """Other people's data, which may lie beside the checkout but is no part of it."""
    path = Path(os.environ.get("NEUROSEP_RESEARCH", ROOT.parent / "shared"), "data", name)
    if not path.exists():
        pytest.skip(f"the research data set has no {name} here")
    return path


def invoke(*args):
    """The command, in this process. An exception that escapes it fails the test."""
    words = [str(arg) for arg in args]
    result = CliRunner().invoke(command_group, words, catch_exceptions=False, standalone_mode=False)
    return result.return_value, result.stdout, result.stderr


def succeeds(*args):
    status, out, err = invoke(*args, "--json")
    assert status == 0, err
    (line,) = out.splitlines()
    return json.loads(line)


def refuses(*args):
    """The one line of a refusal, which must leave the working folder as it was."""
    before = listing(Path())
    status, out, err = invoke(*args)
    assert (status, out) == (1, "")
    (line,) = err.splitlines()
    assert listing(Path()) == before
    return line


def in_process_of_its_own(*args, **options):
    return subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, **options)


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


def audio(path):
    return sf.read(path)[0]


def si_sdr(reference, estimate):
    scaled = reference * np.vdot(reference, estimate) / np.vdot(reference, reference)
    return 10 * np.log10(np.sum(scaled**2) / np.sum((estimate - scaled) ** 2))


def improvement(reference, estimate, mixture):
    return si_sdr(reference, estimate) - si_sdr(reference, mixture)


def duo(seconds, seed=0, rate=RATE):
    """A low, plucked part and a high, blown one. Each has three notes and its own rhythm."""
    rng, t = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate

    def part(pitches, partials, shape):
        starts = np.cumsum(np.r_[0, rng.uniform(0.2, 0.6, 5 * int(seconds) + 5)])
        note = np.searchsorted(starts, t, "right") - 1
        hz, level = rng.choice(pitches, len(starts))[note], rng.uniform(0.3, 1, len(starts))[note]
        tone = sum(np.sin(2 * np.pi * n * hz * t) / n for n in partials)
        sound = tone * level * shape((t - starts[note]) / np.diff(starts)[note])
        return 0.1 * sound / sound.std()

    low = part([110, 131, 147], range(1, 7), lambda x: np.minimum(30 * x, 1) * np.exp(-4 * x))
    return low, part([988, 1109, 1245], [1, 3], lambda x: np.sin(np.pi * x))


def envelope(sound, rate=RATE):
    return signal.resample_poly(np.abs(sound), SIDE_RATE, rate)


def slow_noise(shape, rng):
    return signal.lfilter([1], [1, -0.9], rng.standard_normal(shape)) * 0.19**0.5


def trial(seconds, seed, *, channels=6, delay=8, noise=1.0):
    """(samples, channels) of EEG at SIDE_RATE, and the stimulus that it echoes after a delay."""
    rng = np.random.default_rng(seed)
    heard = slow_noise(seconds * SIDE_RATE, rng)
    return eeg_for(heard, rng, channels, delay, noise), heard


def eeg_for(heard, rng, channels=6, delay=8, noise=1.0):
    response = np.outer(np.roll(heard / heard.std(), delay), np.cos(np.arange(channels)))
    return response + noise * rng.standard_normal(response.shape)


def blobs(rows=60, seed=0):
    """Three clusters of unequal size in three columns, and each row's cluster."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat([0, 1, 2], [rows // 2, rows // 3, rows // 6]))
    centres = np.array([[0, 0, 0], [9, 0, -6], [0, 9, 6]])
    return (centres[classes] + rng.standard_normal((len(classes), 3))).round(3), classes
