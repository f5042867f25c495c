"""Measure the quality of separation on duos, with simulated side information.

Separation runs in this process, so that all the cases of one mixture share its NMF fits.
"""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks import midi_duos, mixtures, sides
from benchmarks.harness import MissingData, Table, data, on_both_cores
from benchmarks.listeners import Listeners
from neurosep.arrays import Floats
from neurosep.nmf import affinity, ensemble, masks, starts

SEEDS = range(4)  # for the simulated noise
STEERED, CHANCE = ["clean", "noisy", "envelope"], ["null", "unrelated"]
# These come from the Debian packages planetblupi-music-midi and fluid-soundfont-gm.
UNSEEN_MIDI = Path("/usr/share/planetblupi/music")
SOUNDFONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")


class Variant(NamedTuple):
    """A Variant holds the settings, and any patch to the code, for one version of the method."""

    settings: dict[str, Any]
    change: Callable[[], AbstractContextManager[Any]] = nullcontext


def _mask_alone(spectrum: np.ndarray, mask: Floats, analysis: Any) -> np.ndarray:
    return spectrum * np.repeat(mask, analysis.widths, axis=0)[:, None]


VARIANTS = {
    "default": Variant({}),
    "`--method paper`": Variant({"method": "paper"}),
    "the prior on groupings": Variant(
        {}, lambda: patch.dict(affinity.WEIGHTS, dict.fromkeys(affinity.WEIGHTS, 0))
    ),
    "starting from notes": Variant({}, lambda: patch.object(starts, "_RANDOM_FITS", (1, 1))),
    "seven of the eight fits": Variant({}, lambda: patch.object(ensemble, "FIT_SIZES", [1.0])),
    "the spatial filter": Variant({}, lambda: patch.object(masks, "filtered", _mask_alone)),
    "the contrastive refinement": Variant({"contrastive_iterations": 0}),
    "only its δ term": Variant({"delta": 0}),
}
Scores = dict[str, Floats]  # for each condition, (cases, 2): the gain in dB and the p-value


def methods() -> Table:
    """Score the default method and the paper's method on the short duos."""
    duos, conditions = data("duos"), [*STEERED, "blind"]
    ours, paper = (
        _score(duos, "default", conditions + CHANCE),
        _score(duos, "`--method paper`", conditions, SEEDS[:1]),
    )
    return [
        ("", *ours),
        ("default, dB", *map(_mean, ours.values())),
        ("`--method paper`, dB", *map(_mean, paper.values()), "", ""),
        *_spread(ours),
    ]


def stages() -> Table:
    """Measure how many dB are lost when each stage of the default method is switched off."""
    duos = data("duos")
    whole, table = _score(duos, "default", STEERED, SEEDS[:2]), [("dB lost without", *STEERED)]
    for name in list(VARIANTS)[2:]:
        without = _score(duos, name, STEERED, SEEDS[:2])
        table.append((name, *(_mean(whole[c] - without[c]) for c in STEERED)))
    return table


def long_recordings() -> Table:
    """Score the default method on the long duos."""
    scores = _score(data("long"), "default", [*STEERED, "blind"])
    return [("", *scores), ("default, dB", *map(_mean, scores.values())), *_spread(scores)]


def unseen_duos() -> Path:
    """Render duos into the working folder from MIDI files, and return the folder that holds them.

    No model was fitted to these songs.
    """
    if not (shutil.which("fluidsynth") and UNSEEN_MIDI.exists() and SOUNDFONT.exists()):
        raise MissingData(
            "The MIDI duos cannot be rendered. Install the Debian packages fluidsynth, "
            "fluid-soundfont-gm and planetblupi-music-midi."
        )
    duos = Path("duos").resolve()
    midi_duos.main(UNSEEN_MIDI, SOUNDFONT, duos)
    return duos


def unseen_music() -> Table:
    """Score the default method on the duos that are rendered from MIDI files."""
    ours = _score(unseen_duos(), "default", [*STEERED, "blind", "null"], SEEDS[:2])
    return [("", *ours), ("default, dB", *map(_mean, ours.values())), *_spread(ours)]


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
    work, found = partial(score_duo, variant, conditions, seeds), defaultdict(list)
    for scores in on_both_cores(work, sorted(duos.glob("*/"))):
        for condition, gain, p_value in scores:
            found[condition].append((gain, p_value))
    return {condition: np.array(found[condition]) for condition in conditions}


def score_duo(
    variant: str, conditions: list[str], seeds: Sequence[int], folder: Path
) -> list[tuple[str, float, float]]:
    """Return the condition, the gain in dB and the p-value for each case of one duo.

    Each part is the target in turn. A blind case has a p-value of NaN.
    """
    scene = mixtures.duo(folder)

    def scores() -> Iterator[tuple[str, float, float]]:
        listeners = Listeners(scene.mix, scene.rate, **VARIANTS[variant].settings)
        for target, condition in product(range(2), conditions):
            for seed in seeds[:1] if condition in ("clean", "blind") else seeds:
                stems, found = listeners.separate(_side(folder, scene, target, condition, seed))
                gains = scene.gains(stems[0])
                if not found:  # A blind run is scored by its better pairing of outputs with stems.
                    both = gains, scene.gains(stems[1])
                    gains = max(both, key=lambda each: each[target] - each[1 - target])
                yield condition, gains[target], found.p_value if found else np.nan

    with VARIANTS[variant].change():
        return list(scores())


def _side(
    folder: Path, scene: mixtures.Scene, target: int, condition: str, seed: int
) -> Floats | None:
    if condition == "blind":
        return None
    if condition != "unrelated":
        return sides.simulated(scene, target, *sides.CONDITIONS[condition], seed)
    strangers = sorted(x for x in folder.parent.glob("*/") if not x.name.startswith(scene.song))
    stranger = mixtures.duo(strangers[seed % len(strangers)])
    return sides.simulated(stranger, target, *sides.CONDITIONS["clean"], seed)
