"""Small signals and checks that the tests share."""

import json
import os
import re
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
# The partials of three reeds
HOLLOW, NASAL, BRIGHT = [1, 0, 0.7, 0, 0.5], [0.2, 1, 0.1, 0.8], [0.3, 0, 0, 0.2, 0.1, 1, 1, 0.7]


def research_data(name):
    """Other people's data, which may lie beside the checkout but is no part of it."""
    path = Path(os.environ.get("NEUROSEP_DATA", ROOT.parent / "shared" / "data"), name)
    if not path.exists():
        pytest.skip(f"the research data set has no {name} here")
    return path


def blocks(page, language):
    """The code of one language in a page of the manual."""
    path = ROOT / page if page == "README.md" else ROOT / "docs" / page
    text = path.read_text(encoding="utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M))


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
    """Its stderr is given without the notice of compiling, which depends on earlier tests."""
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, **options)
    done.stderr = re.sub(r"(?m)^neurosep is compiling .*\n", "", done.stderr)
    return done


def install_from_the_manual(class_name, group):
    """Make another package in the working folder, where `python -m neurosep` finds it."""
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    (code,) = (
        x for x in re.findall(r"(?s)```python\n(.*?)```", text) if f"class {class_name}(" in x
    )
    name, about = class_name.lower(), Path("their_lab-1.0.dist-info")
    Path(f"{name}.py").write_text(code)
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: their-lab\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(f"[neurosep.{group}]\n{name} = {name}:{class_name}\n")
    return about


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


def reed(seconds, seed, partials, pitches=(57, 59, 60, 62, 64)):
    """Two of these share a register and a rhythm, so only a solo can say which is which."""
    rng = np.random.default_rng([seed, len(partials)])
    notes = []
    while sum(map(len, notes)) < seconds * RATE:
        t = np.arange(int(rng.uniform(0.3, 0.7) * RATE)) / RATE
        hz = 440 * 2 ** ((rng.choice(pitches) - 69) / 12)
        tone = sum(a * np.sin(2 * np.pi * n * hz * t) for n, a in enumerate(partials, 1))
        notes.append(rng.uniform(0.3, 1) * np.sqrt(np.hanning(len(t))) * tone / tone.std())
    return 0.1 * np.concatenate(notes)[: seconds * RATE]


def talkers(seconds, seed=0):
    """Two dry voices, a high and a low one: buzzing syllables that never repeat a pitch."""
    rng = np.random.default_rng(seed)

    def voice(pitch, size):
        sounds = []
        while sum(map(len, sounds)) < seconds * RATE:
            length = rng.integers(RATE // 10, RATE // 3)
            hz = pitch * np.geomspace(*rng.uniform(0.75, 1.3, 2), length)
            sound = np.diff(np.cumsum(hz) // RATE, prepend=0) + 0.03 * rng.standard_normal(length)
            for formant in size * rng.uniform([300, 900, 2300], [800, 2000, 2700]):
                sound = sound + 8 * signal.lfilter(*signal.iirpeak(formant, 8, RATE), sound)
            sounds.append(rng.uniform(0.3, 1) * np.hanning(length) * sound / sound.std())
            sounds.append(np.zeros(int(rng.exponential(0.08) * RATE)))
        return 0.1 * np.concatenate(sounds)[: round(seconds * RATE)]

    return voice(210, 1.25), voice(110, 0.9)


def placed(sound, place, channels=2, ring=0.1):
    """(samples, channels), as microphones hear it in a room. `place` is from 0 to 7."""
    length = round(ring * RATE)
    echoes = np.random.default_rng(place).standard_normal((length, channels))
    response = 0.04 * echoes * 10 ** (-3 * np.arange(length) / length)[:, None]
    for channel in range(channels):
        response[30 + channel * (place - 4), channel] += 1
    return signal.oaconvolve(sound[:, None], response, axes=0)[30 : 30 + len(sound)]


def envelope(sound, rate=RATE):
    return signal.resample_poly(np.abs(sound).reshape(len(sound), -1).sum(axis=1), SIDE_RATE, rate)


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


def wide_groups(sizes, columns=40, apart=1.0, seed=0):
    """Groups under two strong factors that they share, as talkers are under level and phonemes."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(range(len(sizes)), sizes))
    centres = rng.normal(0, apart, (len(sizes), columns))
    shared = rng.standard_normal((len(classes), 2)) @ rng.normal(0, 2, (2, columns))
    return (centres[classes] + shared + rng.standard_normal(shared.shape)).round(3), classes


def blobs(rows=60, seed=0):
    """Three clusters of unequal size in three columns, and each row's cluster."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat([0, 1, 2], [rows // 2, rows // 3, rows // 6]))
    centres = np.array([[0, 0, 0], [9, 0, -6], [0, 9, 6]])
    return (centres[classes] + rng.standard_normal((len(classes), 3))).round(3), classes
