"""Run `evaluate`, which scores a folder of stems or any tool's output against the true sources."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from neurosep.arrays import Floats
from neurosep.dsp import music
from neurosep.dsp.segments import AudioStream, cut
from neurosep.dsp.streaming import conformed
from neurosep.errors import InputError
from neurosep.files.audio.sounds import open_sound, sound_rate
from neurosep.files.inputs import InputFile, about
from neurosep.files.results.reports import Report, read_report
from neurosep.jobs.common import DONE, INTELLIGIBILITY, Outcome
from neurosep.scoring import alignment
from neurosep.scoring.intelligibility import intelligibility
from neurosep.scoring.metrics import ReferenceSums, correlate
from neurosep.wording import counted

# Lengths may differ by this much beyond any delay, as other tools pad or cut to whole frames.
_SLACK_SECONDS = 0.25


class _Compared(NamedTuple):
    """Hold the sounds to compare, all with the same rate, length and number of channels."""

    truths: list[AudioStream]  # the reference, and then the interferers
    stems: list[AudioStream]
    mixture: AudioStream | None


def evaluate(
    estimate: InputFile,
    reference: InputFile,
    interferers: Sequence[InputFile],
    mixture: InputFile | None = None,
    stoi: Literal["always", "for speech", "never"] = "always",
) -> Outcome:
    """Score an estimate against the reference, and return the scores in the outcome's report.

    `estimate` is one audio file, or a folder of stems that add up to the mixture.
    """
    is_folder = estimate.path.is_dir()
    stems = _stems(estimate.path) if is_folder else [estimate]
    sounds, channel, warnings = _open([reference, *interferers], stems, mixture, strict=is_folder)
    sounds, delay = _lined_up(sounds)
    if delay:
        how = f"{abs(delay):.3g} ms {'late' if delay > 0 else 'early'}"
        warnings.append(f"{estimate} is {how}, so it was lined up with the reference.")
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
    report |= {"delay_ms": round(delay, 3), "channel": None if channel is None else channel + 1}
    if not sums.energies[0]:
        warnings.append(
            f"{reference} is silent, so there is nothing to score against. Check the reference."
        )
        return Outcome(DONE, estimate.path, report)

    is_blind = is_folder and stems[0].path.name != "target.wav"
    choice = _best_pairing(sums, references, len(stems)) if is_blind else 0
    report["estimate"] = stems[choice].path.name
    if not sums.energies[references + choice]:
        warnings.append(f"{stems[choice]} is silent, so its ratios have the lowest value, -150 dB.")
    ratios = _ratios(sums, references + choice)
    report |= {name: round(ratios[name], 4) for name in names if name in ratios}
    if references > 1 and not sums.energies[1:references].any():
        report["sir"] = None
        warnings.append(
            "Every interferer is silent, so there is no SIR. Check the interferers' files."
        )
    elif sounds.mixture and not is_blind:
        report["right_source_won"] = _right_source_won(sums, references, len(interferers))
    if stoi == "never" or (stoi == "for speech" and _is_music(sounds.truths[0])):
        return Outcome(DONE, estimate.path, report)
    if scores := intelligibility(sounds.truths[0], sounds.stems[choice]):
        report |= {name: round(x, 6) for name, x in zip(INTELLIGIBILITY, scores, strict=True)}
    else:
        warnings.append(
            f"{reference} has too little sound to measure STOI. Score a longer stretch if you "
            "need it."
        )
    return Outcome(DONE, estimate.path, report)


def _is_music(sound: AudioStream) -> bool:
    """Say whether the sound is music, judging by its middle minute."""
    middle, half = sound.samples // 2, 30 * sound.rate
    (audio,) = cut(
        sound.blocks(), [range(max(0, middle - half), min(middle + half, sound.samples))]
    )
    return music.is_music(audio, sound.rate)


def _stems(folder: Path) -> list[InputFile]:
    if (folder / "target.wav").exists():
        return [InputFile(folder / "target.wav"), InputFile(folder / "residual.wav")]
    named = [folder / Path(name).name for name in (read_report(folder) or {}).get("sources", [])]
    if sources := named or sorted(folder.glob("source_*.wav")):
        return list(map(InputFile, sources))
    with about(folder):
        raise InputError(
            "The folder holds no target.wav or source_1.wav. Give a folder that `separate` "
            "wrote, or one audio file."
        )


def _open(
    truths: list[InputFile], stems: list[InputFile], mixture: InputFile | None, strict: bool
) -> tuple[_Compared, int | None, list[str]]:
    """Open the sounds in one format, and return them with the compared channel and any warnings.

    `strict` is for neurosep's own stems. They have the mixture's rate and length, so a difference
    means that a wrong file was given. Otherwise all sounds are brought to the reference's rate.

    If some sounds are mono, the others are either mixed down or reduced to one channel. The number
    of that channel is returned, or None if no single channel was chosen.
    """
    standard = stems[0] if strict else truths[0]
    rate = sound_rate(stems[0], None)  # also for an array that has none
    files = [*truths, *stems, *([mixture] if mixture else [])]
    opened = {file: open_sound(file, rate, may_be_silent=True) for file in files}
    formats = {file: _format(sound) for file, sound in opened.items()}
    rate = opened[standard].rate
    resampled = {
        file: conformed(sound, rate, round(sound.samples * rate / sound.rate))
        for file, sound in opened.items()
        if not strict and sound.rate != rate
    }
    opened |= resampled
    channel = None
    if any(sound.channels == 1 for sound in opened.values()):
        if len({sound.channels for sound in opened.values()}) == 2:
            part = alignment.loudest_part(opened[truths[0]])
            channel = alignment.matching_channel(
                opened[truths[0]], [opened[x] for x in stems], part
            )
        opened = {file: alignment.view(sound, channel) for file, sound in opened.items()}

    like = opened[standard]
    warnings = []
    for file, sound in opened.items():
        if _format(sound) == _format(like) and file not in resampled:
            continue
        difference = f"The file has {formats[file]}, but {standard} has {formats[standard]}."
        if strict or sound.channels != like.channels or not _is_as_long(sound, like):
            remedy = "Check that it is the right file, and export it to match."
            if strict:
                remedy += f" To allow a small difference, score {standard} in place of its folder."
            with about(file):
                raise InputError(f"{difference} {remedy}")
        warnings.append(f"{file}: {difference} For scoring, it is brought to match.")
    sounds = [opened[file] for file in truths], [opened[file] for file in stems]
    return _Compared(*sounds, opened[mixture] if mixture else None), channel, warnings


def _is_as_long(sound: AudioStream, like: AudioStream) -> bool:
    spare = abs(sound.duration - like.duration) - _SLACK_SECONDS
    if spare <= 0:
        return True
    return spare <= abs(alignment.delay(like, sound, alignment.loudest_part(like))) / like.rate


def _lined_up(sounds: _Compared) -> tuple[_Compared, float]:
    """Align the sounds with the reference, and cut them to the time that all have in common.

    Also return the milliseconds by which the stems were late. A folder's stems are timed by their
    sum, which holds the reference whichever stem was chosen as the target.
    """
    reference = sounds.truths[0]
    part = alignment.loudest_part(reference)
    late = alignment.delay(reference, _sum(sounds.stems, 1), part)
    mixture_late = alignment.delay(reference, sounds.mixture, part) if sounds.mixture else 0
    start = max(0, -late, -mixture_late)
    stop = reference.samples
    for sound, by in [(sounds.stems[0], late), (sounds.mixture, mixture_late)]:
        if sound and by:
            stop = min(stop, sound.samples - by)

    def shifted(sound: AudioStream, by: int = 0) -> AudioStream:
        return alignment.excerpt(sound, start + by, stop - start)

    lined_up = _Compared(
        list(map(shifted, sounds.truths)),
        [shifted(stem, late) for stem in sounds.stems],
        sounds.mixture and shifted(sounds.mixture, mixture_late),
    )
    return lined_up, 1000 * late / reference.rate


def _format(sound: AudioStream) -> str:
    return f"{sound.samples} samples at {sound.rate} Hz in {counted(sound.channels, 'channel')}"


def _sum(stems: list[AudioStream], gain: float) -> AudioStream:
    def blocks() -> Iterator[Floats]:
        for parts in zip(*(stem.blocks() for stem in stems), strict=True):
            yield np.array(parts, np.float64).sum(axis=0) / gain

    return stems[0]._replace(blocks=blocks)


def _signals(sounds: _Compared) -> Iterator[Floats]:
    """Yield (signals, samples, channels) blocks of the references, the stems and any mixture."""
    streams = [*sounds.truths, *sounds.stems, *([sounds.mixture] if sounds.mixture else [])]
    for blocks in zip(*(stream.blocks() for stream in streams), strict=True):
        signals = np.array(blocks, np.float64)
        if sounds.mixture and len(sounds.truths) == 1:  # The rest of the mixture interferes.
            signals = np.insert(signals, 1, signals[-1] - signals[0], axis=0)
        yield signals


def _ratios(sums: ReferenceSums, estimate: int) -> dict[str, float]:
    sdr, sir, sar = sums.bss_eval(estimate)
    ratios = {"si_sdr": sums.si_sdr(0, estimate), "sdr": sdr, "sir": sir, "sar": sar}
    return ratios | {"si_sdr_improvement": _improvement(sums, 0, estimate)}


def _improvement(sums: ReferenceSums, reference: int, estimate: int) -> float:
    return sums.si_sdr(reference, estimate) - sums.si_sdr(reference, len(sums.energies) - 1)


def _right_source_won(sums: ReferenceSums, target: int, interferers: int) -> bool:
    """Say whether the target improves more on the reference than on any interferer.

    Improvement is in SI-SDR. If no interferer is given, any improvement on the reference counts.
    """
    heard = [rival for rival in range(1, 1 + interferers) if sums.energies[rival]]
    best_rival = max((_improvement(sums, rival, target) for rival in heard), default=0.0)
    return _improvement(sums, 0, target) > best_rival


def _best_pairing(sums: ReferenceSums, references: int, stems: int) -> int:
    """Return the stem that goes with the reference, in the pairing with the best total SI-SDR."""
    heard = np.flatnonzero(sums.energies[:references]).tolist()
    scores = np.array([[sums.si_sdr(r, references + s) for s in range(stems)] for r in heard])
    scores[0] += 1000  # The reference must get a stem, even if there are too few for all.
    return int(linear_sum_assignment(scores, maximize=True)[1][0])
