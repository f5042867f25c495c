"""`evaluate`: score a folder of stems against the true sources."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats
from neurosep.audio.metrics import Correlations, correlate
from neurosep.audio.segments import AudioStream
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, about
from neurosep.files.results import Report, read_report
from neurosep.files.sounds import open_sound, sound_rate
from neurosep.jobs.common import DONE, SCORES, Outcome


def evaluate(folder: Path, reference: InputFile, interferers: Sequence[InputFile]) -> Outcome:
    stems, truths = _stems(folder), [reference, *interferers]
    sounds = _open_alike([*map(InputFile, stems), *truths])
    references = max(2, len(truths))
    gain = (read_report(folder) or {}).get("gain", 1.0)
    sums = correlate(_signals(sounds, len(stems), gain), references)
    report: Report = dict.fromkeys(SCORES) | {"estimate": stems[0].name, "warnings": []}
    if not sums.energies[0]:
        report["warnings"].append(f"{reference} is silent, so there is nothing to score against")
        return Outcome(DONE, folder, report)
    choice = 0 if stems[0].name == "target.wav" else _best_pairing(sums, references, len(stems))
    estimate, mixture = references + choice, len(sums.energies) - 1
    si_sdr = sums.si_sdr(0, estimate)
    values = [si_sdr, si_sdr - sums.si_sdr(0, mixture), *sums.bss_eval(estimate)]
    report |= {name: round(value, 4) for name, value in zip(SCORES, values, strict=True)}
    report["estimate"] = stems[choice].name
    if not sums.energies[1:references].any():
        report["sir"] = None
        report["warnings"].append("every interferer is silent, so there is no SIR")
    return Outcome(DONE, folder, report)


def _stems(folder: Path) -> list[Path]:
    if (folder / "target.wav").exists():
        return [folder / "target.wav", folder / "residual.wav"]
    named = [folder / Path(name).name for name in (read_report(folder) or {}).get("sources", [])]
    if sources := named or sorted(folder.glob("source_*.wav")):
        return sources
    with about(folder):
        raise InputError("holds no target.wav or source_1.wav; give a folder that `separate` wrote")


def _open_alike(paths: Sequence[InputFile]) -> list[AudioStream]:
    """An array that has no rate is taken to have the first file's."""
    rate = sound_rate(paths[0], None)
    sounds = [open_sound(path, rate, may_be_silent=True) for path in paths]
    shapes = [(sound.samples, sound.rate, sound.channels) for sound in sounds]
    for path, shape in zip(paths, shapes, strict=True):
        if shape != shapes[0]:
            own, needed = (
                "{} samples at {} Hz in {} channel(s)".format(*s) for s in (shape, shapes[0])
            )
            with about(path):
                raise InputError(f"has {own}, but the stems have {needed}; export it to match")
    return sounds


def _signals(sounds: Sequence[AudioStream], stems: int, gain: float) -> Iterator[Floats]:
    """Blocks of the references, the stems and the mixture. The default interferer is the rest."""
    for blocks in zip(*(sound.blocks() for sound in sounds), strict=True):
        signals = np.array(blocks, np.float64)
        mixture, (target, *others) = signals[:stems].sum(axis=0) / gain, signals[stems:]
        yield np.array([target, *(others or [mixture - target]), *signals[:stems], mixture])


def _best_pairing(sums: Correlations, references: int, stems: int) -> int:
    """The stem that goes with the target when all are paired for the highest total SI-SDR."""
    heard = np.flatnonzero(sums.energies[:references]).tolist()
    scores = np.array([[sums.si_sdr(r, references + s) for s in range(stems)] for r in heard])
    scores[0] += 1000  # with more references than stems, the target must still get one
    return int(linear_sum_assignment(scores, maximize=True)[1][0])
