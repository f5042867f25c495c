"""`evaluate`: score a folder of stems, or any tool's output, against the true sources."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.streaming import conformed, mixed_down
from neurosep.errors import InputError
from neurosep.files.audio.sounds import open_sound, sound_rate
from neurosep.files.inputs import InputFile, about
from neurosep.files.results.reports import Report, read_report
from neurosep.jobs.common import DONE, INTELLIGIBILITY, Outcome
from neurosep.scoring.intelligibility import intelligibility
from neurosep.scoring.metrics import Correlations, correlate

_SLACK_SECONDS = 0.25  # other tools pad or cut their output to whole frames


class _Sounds(NamedTuple):
    """All at one rate, length and number of channels."""

    truths: list[AudioStream]  # the reference, and then the interferers
    stems: list[AudioStream]
    mixture: AudioStream | None


def evaluate(
    estimate: InputFile,
    reference: InputFile,
    interferers: Sequence[InputFile],
    mixture: InputFile | None = None,
) -> Outcome:
    """`estimate` is one audio file, or a folder of stems that add up to the mixture."""
    is_folder = estimate.path.is_dir()
    stems = _stems(estimate.path) if is_folder else [estimate]
    sounds, warnings = _open([reference, *interferers], stems, mixture, strict=is_folder)
    if is_folder and not mixture:
        gain = (read_report(estimate.path) or {}).get("gain", 1.0)
        sounds = sounds._replace(mixture=_sum(sounds.stems, gain))
    references = max(2 if sounds.mixture else 1, len(sounds.truths))
    sums = correlate(_signals(sounds), references)

    names = ["si_sdr", "si_sdr_improvement", "sdr"] if sounds.mixture else ["si_sdr", "sdr"]
    if references > 1:
        names += ["sir", "sar"]
    names += INTELLIGIBILITY
    report: Report = dict.fromkeys(names) | {"estimate": stems[0].path.name, "warnings": warnings}
    if not sums.energies[0]:
        warnings.append(f"{reference} is silent, so there is nothing to score against")
        return Outcome(DONE, estimate.path, report)

    is_blind = is_folder and stems[0].path.name != "target.wav"
    choice = _best_pairing(sums, references, len(stems)) if is_blind else 0
    report["estimate"] = stems[choice].path.name
    if not sums.energies[references + choice]:
        warnings.append(f"{stems[choice]} is silent, so its ratios are the floor, -150 dB")
    ratios = _ratios(sums, references + choice)
    report |= {name: round(ratios[name], 4) for name in names if name in ratios}
    if references > 1 and not sums.energies[1:references].any():
        report["sir"] = None
        warnings.append("every interferer is silent, so there is no SIR")
    elif sounds.mixture and not is_blind:
        report["right_source_won"] = _right_source_won(sums, references, len(interferers))
    if scores := intelligibility(sounds.truths[0], sounds.stems[choice]):
        report |= {name: round(x, 6) for name, x in zip(INTELLIGIBILITY, scores, strict=True)}
    else:
        warnings.append(f"{reference} has too little sound for STOI")
    return Outcome(DONE, estimate.path, report)


def _stems(folder: Path) -> list[InputFile]:
    if (folder / "target.wav").exists():
        return [InputFile(folder / "target.wav"), InputFile(folder / "residual.wav")]
    named = [folder / Path(name).name for name in (read_report(folder) or {}).get("sources", [])]
    if sources := named or sorted(folder.glob("source_*.wav")):
        return list(map(InputFile, sources))
    with about(folder):
        raise InputError(
            "holds no target.wav or source_1.wav; give a folder that `separate` wrote, or one file"
        )


def _open(
    truths: list[InputFile], stems: list[InputFile], mixture: InputFile | None, strict: bool
) -> tuple[_Sounds, list[str]]:
    """Our own stems have the mixture's rate and length, so a difference means a wrong file.

    Unless `strict`, all are brought to the reference's. If some are mono, all are mixed down.
    """
    standard = stems[0] if strict else truths[0]
    rate = sound_rate(stems[0], None)  # also for an array that has none
    files = [*truths, *stems, *([mixture] if mixture else [])]
    opened = {file: open_sound(file, rate, may_be_silent=True) for file in files}
    formats = {file: _format(sound) for file, sound in opened.items()}
    if any(sound.channels == 1 for sound in opened.values()):
        opened = {file: mixed_down(sound) for file, sound in opened.items()}
    like = opened[standard]
    warnings = []
    for file, sound in opened.items():
        if _format(sound) == _format(like):
            continue
        difference = f"has {formats[file]}, but {standard} has {formats[standard]}"
        other_length = abs(sound.duration - like.duration) > _SLACK_SECONDS
        if strict or other_length or sound.channels != like.channels:
            with about(file):
                raise InputError(f"{difference}; export it to match")
        opened[file] = conformed(sound, like.rate, like.samples)
        warnings.append(f"{file}: {difference}; it is scored as if they start together")
    sounds = [opened[file] for file in truths], [opened[file] for file in stems]
    return _Sounds(*sounds, opened[mixture] if mixture else None), warnings


def _format(sound: AudioStream) -> str:
    return f"{sound.samples} samples at {sound.rate} Hz in {sound.channels} channel(s)"


def _sum(stems: list[AudioStream], gain: float) -> AudioStream:
    def blocks() -> Iterator[Floats]:
        for parts in zip(*(stem.blocks() for stem in stems), strict=True):
            yield np.array(parts, np.float64).sum(axis=0) / gain

    return stems[0]._replace(blocks=blocks)


def _signals(sounds: _Sounds) -> Iterator[Floats]:
    """(signals, samples, channels) blocks: the references, the stems, and last any mixture."""
    streams = [*sounds.truths, *sounds.stems, *([sounds.mixture] if sounds.mixture else [])]
    for blocks in zip(*(stream.blocks() for stream in streams), strict=True):
        signals = np.array(blocks, np.float64)
        if sounds.mixture and len(sounds.truths) == 1:  # the interferer is the rest of the mixture
            signals = np.insert(signals, 1, signals[-1] - signals[0], axis=0)
        yield signals


def _ratios(sums: Correlations, estimate: int) -> dict[str, float]:
    sdr, sir, sar = sums.bss_eval(estimate)
    ratios = {"si_sdr": sums.si_sdr(0, estimate), "sdr": sdr, "sir": sir, "sar": sar}
    return ratios | {"si_sdr_improvement": _improvement(sums, 0, estimate)}


def _improvement(sums: Correlations, reference: int, estimate: int) -> float:
    return sums.si_sdr(reference, estimate) - sums.si_sdr(reference, len(sums.energies) - 1)


def _right_source_won(sums: Correlations, target: int, interferers: int) -> bool:
    """Whether the reference gains more than each interferer or, if none is given, gains at all."""
    heard = [rival for rival in range(1, 1 + interferers) if sums.energies[rival]]
    best_rival = max((_improvement(sums, rival, target) for rival in heard), default=0.0)
    return _improvement(sums, 0, target) > best_rival


def _best_pairing(sums: Correlations, references: int, stems: int) -> int:
    """The stem that goes with the target when all are paired for the highest total SI-SDR."""
    heard = np.flatnonzero(sums.energies[:references]).tolist()
    scores = np.array([[sums.si_sdr(r, references + s) for s in range(stems)] for r in heard])
    scores[0] += 1000  # with more references than stems, the target must still get one
    return int(linear_sum_assignment(scores, maximize=True)[1][0])
