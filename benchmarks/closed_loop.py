"""Simulate closed-loop studies, from the runs of `live` to the claim that `report` makes.

Each listener has 30 s of steering by EEG and 30 s of sham, and is told to switch every 15 s.
"""

import contextlib
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile as sf
import soxr
from scipy.signal import lfilter

from benchmarks import sides
from benchmarks.harness import Table, data, on_both_cores, report_of
from neurosep import Decoder
from neurosep.arrays import Floats
from neurosep.files.results.studies import find_files, read_study
from neurosep.study.analysis import analyse
from neurosep.study.findings import findings

_RATE, _SECONDS, _TURN_SECONDS, _LISTENERS, _CHANNELS = 8000, 60, 15, 8, 8
_RESPONSE = 0.25  # the response's amplitude, where each channel's noise has an amplitude of 1
_STUDIES = {"is noise": (0.0, 100), "follows the instruction": (_RESPONSE, 10)}


def studies() -> Table:
    """Count the studies that claim an effect, with and without attention in the EEG."""
    rng, heard = (
        np.random.default_rng(0),
        [sides.envelope(x[:, None], _RATE)[0] for x in _voices(0)],
    )
    decoder = Decoder.train([_eeg(x, _RESPONSE, rng) for x in heard], heard, sides.RATE)
    decoder.save(path := Path("decoder.npz").resolve())
    table: Table = [("the EEG", "studies", "claim an effect", "eeg: gain, dB", "sham: gain, dB")]
    for name, (response, count) in _STUDIES.items():
        claims, *gains = np.mean(
            on_both_cores(partial(_study, path, response), range(count)), axis=0
        )
        table.append((name, count, f"{claims:.0%}", *(f"{gain:z.1f}" for gain in gains)))
    return table


def _study(decoder: Path, response: float, number: int) -> tuple[bool, float, float]:
    rng, voices = np.random.default_rng(number), _voices(1 + number % 5)
    envelopes = [sides.envelope(voice[:, None], _RATE)[0, :-1] for voice in voices]
    turns = np.arange(_SECONDS * sides.RATE) // (_TURN_SECONDS * sides.RATE) % 2
    told = [f"{t},attend {'ab'[t // _TURN_SECONDS % 2]}" for t in range(0, _SECONDS, _TURN_SECONDS)]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, sound in zip(["a", "b", "mix"], [*voices, sum(voices)], strict=True):
            sf.write(f"{name}.wav", sound, _RATE, "FLOAT")
        for listener in range(_LISTENERS):
            first, second = ("eeg", "sham") if listener % 2 else ("sham", "eeg")
            rows = [
                "onset,value",
                f"0,steering {first}",
                f"{_SECONDS / 2},steering {second}",
                *told,
            ]
            Path("markers.csv").write_text("\n".join(rows))
            eeg = _eeg(np.choose(turns, envelopes), response, rng)
            np.savez("eeg.npz", eeg=eeg, rate=sides.RATE)
            words = "live mix.wav --stem a.wav --stem b.wav --eeg eeg.npz --markers markers.csv"
            own = "--decoder", decoder, "--listener", listener, "-o", f"study/{listener}"
            report_of(*words.split(), *own)
        results = analyse(read_study(find_files([Path("study")])), None, None)
    gains = results.closed_loop.gain_over("sham")
    return findings(results)[0].supported, gains.mean.value, gains.control.value


def _voices(pair: int) -> list[Floats]:
    paths = sorted(data("scenes/talkers").iterdir())[2 * pair :][:2]
    voices = [soxr.resample(*sf.read(path), _RATE)[: _SECONDS * _RATE] for path in paths]
    return [0.03 * voice / voice.std() for voice in voices]


def _eeg(envelope: Floats, response: float, rng: np.random.Generator) -> Floats:
    """Return (samples, channels) of slow noise, plus the envelope delayed by 0.1 s."""
    noise = lfilter([0.44], [1, -0.9], rng.standard_normal((len(envelope), _CHANNELS)), axis=0)
    late = np.roll(envelope / envelope.std(), sides.RATE // 10)
    return noise + response * np.outer(late, np.cos(np.arange(_CHANNELS)))
