"""Measure the time and memory of separation by NMF, from one iteration up to a whole batch."""

import json
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import soundfile as sf
import soxr
from sklearn.decomposition import non_negative_factorization

from benchmarks import mixtures, sides
from benchmarks.harness import ROOT, Cost, Table, data, race, run, versus
from neurosep import contrastive_nmf

RATE, SIDE_RATE = 44100, 63


def iteration() -> Table:
    """Time one iteration of contrastive NMF, against scikit-learn's plain NMF."""
    rng, steps = np.random.default_rng(0), 200
    shapes = (1024, 2560), (1024, 32), (32, 2560), (16, 2560)
    v, w, h, side = (rng.random(shape, np.float32) + 0.01 for shape in shapes)
    plain = {"init": "custom", "solver": "mu", "beta_loss": "kullback-leibler", "tol": 0}
    ours, theirs = race(
        lambda: contrastive_nmf(v, w, h, side, delta=1, n_iter=steps, cost_interval=steps),
        lambda: non_negative_factorization(v, w.copy(), h.copy(), 32, max_iter=steps, **plain),
        rounds=7,
    )
    return [
        ("one iteration", "neurosep", "scikit-learn", "speed-up"),
        versus("1024 × 2560, K = 32, float32", 1000 * ours / steps, 1000 * theirs / steps, "ms"),
    ]


def whole_command() -> Table:
    """Time `neurosep separate` on a long duo, against a script that uses scikit-learn."""
    scene = mixtures.duo(data("long/feelings"))
    sf.write("mix.wav", scene.mix, scene.rate, "FLOAT")
    conditions, folders = ["envelope", "noisy", "clean"], map(str, count())
    for condition in conditions:
        np.save(f"{condition}.npy", sides.simulated(scene, 0, *sides.CONDITIONS[condition], 0))
    *ours, theirs = race(
        *(lambda c=c: _separate("mix.wav", f"{c}.npy", next(folders)) for c in conditions),
        # The script takes the same time with any side information.
        partial(run, "separate", "mix.wav", "noisy.npy"),
        rounds=3,
    )
    return [("side", "neurosep", "script", "speed-up")] + [
        versus(condition, seconds, theirs, "s")
        for condition, seconds in zip(conditions, ours, strict=True)
    ]


def with_solos() -> Table:
    """Time the separation of a duo and a quartet, with and without their solos."""
    folders = map(str, count())

    def separate(*args: object) -> Cost:
        return run("neurosep", "separate", "mix.wav", "--side", "h.npy", *args, "-o", next(folders))

    table: Table = [("24 s", "with solos", "without", "speed-up")]
    for kind in ("duo", "quartet"):
        scene = mixtures.scene(kind, 0)
        sf.write("mix.wav", scene.mix, scene.rate, "FLOAT")
        np.save("h.npy", sides.simulated(scene, 0, *sides.CONDITIONS["envelope"], 0))
        solos = []
        for number, solo in enumerate(scene.solos):
            sf.write(f"solo{number}.wav", solo, scene.rate, "FLOAT")
            solos += ["--solo", f"solo{number}.wav"]
        times = race(partial(separate, *solos), partial(separate, "--sources", len(scene.images)))
        table.append(versus(f"`{kind}`", *times, "s"))
    return table


def an_hour() -> Table:
    """Measure time and memory on 6 and 60 minutes of music, and the script's on 6 minutes."""
    _write_duo("short", 360)
    _write_duo("long", 3600)
    costs = {
        "script, 6 min": run("separate", "short.wav", "short_0.npy"),
        "neurosep, 6 min": (six := _separate("short.wav", "short_0.npy", "six")),
        "neurosep, 60 min": _separate("long.wav", "long_0.npy", "sixty"),
    }
    return [("44.1 kHz stereo", "time", "against neurosep, 6 min", "peak memory")] + [
        (name, f"{cost.seconds:.1f} s", f"{cost.seconds / six.seconds:.1f}×", f"{cost.gib:.2f} GiB")
        for name, cost in costs.items()
    ]


def batch() -> Table:
    """Time a batch of 40 jobs against a shell loop, and measure how much their outputs differ."""
    jobs = [(f"m{m}.wav", f"m{m}_{n}.npy", f"job{m}_{n}") for n in range(4) for m in range(10)]
    for mixture in range(10):
        _write_duo(f"m{mixture}", 20, listeners=4, seed=mixture)
    Path("jobs.csv").write_text("\n".join(map(",".join, [("mix", "side", "id"), *jobs])))
    loop = sum(_separate(mix, side, f"loop/{name}").seconds for mix, side, name in jobs)
    ours = run("neurosep", "batch", "jobs.csv", "--separator", "nmf", "-o", "batch").seconds
    reports = [json.loads(path.read_text()) for path in Path("batch").glob("*/report.json")]
    difference = max(
        np.abs(
            np.subtract(*(sf.read(f"{way}/{name}/target.wav")[0] for way in ("loop", "batch")))
        ).max()
        for *_, name in jobs
    )
    fits = sum(not report["fits_reused"] for report in reports)
    return [
        ("batch", "shell loop", "speed-up", "mixtures fitted", "largest difference in a sample"),
        (f"{ours:.1f} s", f"{loop:.1f} s", f"{loop / ours:.1f}×", fits, f"{difference:.0e}"),
    ]


def _separate(mix: str, side: str, folder: str) -> Cost:
    return run("neurosep", "separate", mix, "--side", side, "--separator", "nmf", "-o", folder)


def _write_duo(name: str, seconds: int, listeners: int = 1, seed: int = 0) -> None:
    """Write a stereo mixture of the sample's two parts, which are looped out of step and panned.

    Also write 16 rows of noisy side information for each listener.
    """
    rng, parts = np.random.default_rng(seed), []
    for stem in ("flute", "strings"):
        sound, rate = sf.read(ROOT / "sample_data" / f"{stem}.wav", always_2d=True)
        loop = soxr.resample(sound.mean(axis=1), rate, RATE).astype(np.float32)
        parts.append(np.resize(loop[rng.integers(RATE) :], seconds * RATE))
    pans = np.array([[0.8, 0.4], [0.4, 0.8]], np.float32)
    sf.write(f"{name}.wav", np.column_stack(parts) @ pans, RATE, "PCM_16")
    for listener in range(listeners):
        envelope = np.abs(parts[listener % 2]).reshape(seconds * SIDE_RATE, -1).mean(axis=1)
        noise = 5 * envelope.std() * rng.standard_normal((16, len(envelope)))
        np.save(f"{name}_{listener}.npy", envelope + noise)
