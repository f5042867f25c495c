"""Separation quality with simulated side information, on the research scorer's cases.

The pipeline runs in this process, so that all the cases of a mixture share its fits.
"""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks import midi_duos
from benchmarks.harness import MissingData, Table, on_both_cores, research, scorer
from benchmarks.listeners import Listeners, simulated_side
from neurosep.arrays import Floats
from neurosep.audio import masks
from neurosep.candidates.nmf import affinity, fitting, starts

SEEDS = range(100, 104)  # of the simulated noise
STEERED, CHANCE = ["clean", "noisy", "envelope"], ["null", "unrelated"]
# From the Debian packages planetblupi-music-midi and fluid-soundfont-gm
UNSEEN_MIDI = Path("/usr/share/planetblupi/music")
SOUNDFONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")


class Variant(NamedTuple):
    settings: dict[str, Any]
    change: Callable[[], AbstractContextManager[Any]] = nullcontext


def _mask_alone(spectrum: np.ndarray, mask: Floats, analysis: Any) -> np.ndarray:
    return spectrum * np.repeat(mask, analysis.widths, axis=0)[:, None]


VARIANTS = {
    "default": Variant({}),
    "`--method paper`": Variant({"method": "paper", "separator": "nmf"}),
    "the prior on groupings": Variant(
        {}, lambda: patch.dict(affinity.WEIGHTS, dict.fromkeys(affinity.WEIGHTS, 0))
    ),
    "starting from notes": Variant({}, lambda: patch.object(starts, "_RANDOM_FITS", (1, 1))),
    "seven of the eight fits": Variant({}, lambda: patch.object(fitting, "FIT_SIZES", [1.0])),
    "the spatial filter": Variant({}, lambda: patch.object(masks, "filtered", _mask_alone)),
    "the contrastive refinement": Variant({"contrastive_iterations": 0}),
    "only its δ term": Variant({"delta": 0}),
}
Scores = dict[str, Floats]  # for each condition, (cases, 2): the gain in dB and the p-value


def methods() -> Table:
    duos, conditions = research("data/duos"), [*STEERED, "blind"]
    ours, paper = (
        _score(duos, "default", conditions + CHANCE),
        _score(duos, "`--method paper`", conditions),
    )
    return [
        ("", *ours),
        ("default, dB", *map(_mean, ours.values())),
        ("`--method paper`, dB", *map(_mean, paper.values()), "", ""),
        *_spread(ours),
    ]


def stages() -> Table:
    duos = research("data/duos")
    whole, table = _score(duos, "default", STEERED), [("dB lost without", *STEERED)]
    for name in list(VARIANTS)[2:]:
        without = _score(duos, name, STEERED)
        table.append((name, *(_mean(whole[c] - without[c]) for c in STEERED)))
    return table


def long_recordings() -> Table:
    scores = _score(research("data/long"), "default", [*STEERED, "blind"])
    return [("", *scores), ("default, dB", *map(_mean, scores.values())), *_spread(scores)]


def unseen_music() -> Table:
    if not (shutil.which("fluidsynth") and UNSEEN_MIDI.exists() and SOUNDFONT.exists()):
        raise MissingData("install fluidsynth, fluid-soundfont-gm and planetblupi-music-midi")
    duos, conditions = Path("duos").resolve(), [*STEERED, "blind"]
    midi_duos.main(UNSEEN_MIDI, SOUNDFONT, duos)
    ours = _score(duos, "default", [*conditions, "null"], SEEDS[:2])
    paper = _score(duos, "`--method paper`", conditions, SEEDS[:2])
    return [
        ("", *ours),
        ("default, dB", *map(_mean, ours.values())),
        ("`--method paper`, dB", *map(_mean, paper.values()), ""),
        *_spread(ours),
    ]


def _mean(scores: Floats) -> str:
    return f"{scores[:, 0].mean():.2f}"


def _spread(scores: Scores) -> Table:
    gains, p_values = ([found[:, column] for found in scores.values()] for column in (0, 1))
    return [
        ("default: cases", *map(len, gains)),
        ("improved", *(f"{np.mean(each > 0):.0%}" for each in gains)),
        ("worst, dB", *(f"{each.min():.1f}" for each in gains)),
        ("p < 0.05", *("" if np.isnan(p).all() else f"{np.mean(p < 0.05):.0%}" for p in p_values)),
    ]


def _score(duos: Path, variant: str, conditions: list[str], seeds: Sequence[int] = SEEDS) -> Scores:
    work, found = partial(score_duo, duos, variant, conditions, seeds), defaultdict(list)
    for scores in on_both_cores(work, range(len(list(duos.glob("*/"))))):
        for condition, gain, p_value in scores:
            found[condition].append((gain, p_value))
    return {condition: np.array(found[condition]) for condition in conditions}


def score_duo(
    duos: Path, variant: str, conditions: list[str], seeds: Sequence[int], number: int
) -> list[tuple[str, float, float]]:
    scoring = scorer("score_separation")
    cases = list(islice(scoring.cases(duos), 2 * number, 2 * number + 2))
    mix, rate = (cases[0].target + cases[0].other).astype(np.float32), cases[0].rate

    def scores() -> Iterator[tuple[str, float, float]]:
        listeners = Listeners(mix, rate, **VARIANTS[variant].settings)
        for case, condition in product(cases, conditions):
            for seed in seeds[:1] if condition in ("clean", "blind") else seeds:
                blind = condition == "blind"
                side = None if blind else simulated_side(case, condition, seed)
                stems, found = listeners.separate(side)
                wanted, unwanted = (
                    [scoring.si_sdr(x, stem) for stem in stems] for x in (case.target, case.other)
                )
                best = np.argmax(np.subtract(wanted, unwanted)) if blind else 0
                gain = wanted[best] - scoring.si_sdr(case.target, mix)
                yield condition, gain, found.p_value if found else np.nan

    with VARIANTS[variant].change():
        return list(scores())
