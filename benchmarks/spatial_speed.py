"""Measure the spatial separator's time and memory, against pyroomacoustics' AuxIVA."""

from functools import partial
from itertools import count

import numpy as np
import pyroomacoustics as pra
import soundfile as sf
import soxr

from benchmarks import mixtures, sides
from benchmarks.harness import Cost, Table, race, run, versus
from neurosep.arrays import Floats
from neurosep.dsp.stft import stft
from neurosep.spatial import iva, products

RATE, WINDOW, ITERATIONS = 16_000, 8192, 40


def iteration() -> Table:
    """Time one iteration of independent vector analysis in both programs."""
    spectrum = stft(_room(50)[0], WINDOW, WINDOW // 4)
    bins, _, frames = spectrum.shape
    weights = np.full(bins, 1 / bins, np.float32)
    powers = np.mean(np.abs(spectrum) ** 2, axis=0)
    as_theirs = np.ascontiguousarray(spectrum.transpose(2, 0, 1))

    def ours() -> None:
        cells = products.outer_products(spectrum, np.tile(np.eye(2), (bins, 1, 1)))
        iva.demixing(cells, weights, powers, ITERATIONS)

    theirs = partial(pra.bss.auxiva, as_theirs, n_iter=ITERATIONS, proj_back=False, model="gauss")
    times = (1000 * seconds / ITERATIONS for seconds in race(ours, theirs))
    return [
        ("one iteration", "neurosep", "pyroomacoustics", "speed-up"),
        versus(f"{bins} bins × {frames} frames × 2 channels", *times, "ms"),
    ]


def whole_command() -> Table:
    """Time `neurosep separate` on 200 s of two talkers, against the script at two hop lengths."""
    mix, side = _room(200)
    sf.write("mix.wav", mix, RATE, "FLOAT")
    np.save("h.npy", side)
    folders = map(str, count())
    hops = WINDOW // 2, WINDOW // 4
    ours, *theirs = race(
        lambda: _separate(next(folders)),
        *(partial(run, "auxiva", "mix.wav", "h.npy", hop) for hop in hops),
    )
    return [("script's hop", "neurosep", "script", "speed-up")] + [
        versus(str(hop), ours, seconds, "s") for hop, seconds in zip(hops, theirs, strict=True)
    ]


def an_hour() -> Table:
    """Measure time and memory on 6 and 60 minutes of speech, and the script's on 6 minutes."""
    mix, side = _room(360)
    mix = soxr.resample(mix, RATE, 48_000)
    costs = {}
    for repeats in (1, 10):
        with sf.SoundFile("mix.wav", "w", 48_000, 2, "PCM_16") as file:
            for _ in range(repeats):
                file.write(mix)
        np.save("h.npy", np.tile(side, repeats))
        if repeats == 1:
            costs["script, 6 min"] = run("auxiva", "mix.wav", "h.npy", WINDOW // 2)
        costs[f"neurosep, {6 * repeats} min"] = _separate(str(repeats))
    return [("48 kHz stereo", "time", "peak memory")] + [
        (name, f"{cost.seconds:.1f} s", f"{cost.gib:.2f} GiB") for name, cost in costs.items()
    ]


def _separate(folder: str) -> Cost:
    return run("neurosep", "separate", "mix.wav", "--side", "h.npy", "-o", folder)


def _room(seconds: int) -> tuple[Floats, Floats]:
    """Return a `room` mixture whose talkers loop out of step, and the first talker's envelope."""
    first, second = mixtures.scene("room", 0).images
    first, second = (np.resize(x, (seconds * RATE, 2)) for x in (first, second[7 * RATE :]))
    return (first + second).astype(np.float32), sides.envelope(first, RATE)
