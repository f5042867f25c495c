"""Separate two talkers in a room, steered by what published decoders drew from real EEG.

The stories that the listeners heard are not public, but their envelopes are. So the sound is
rebuilt by giving those envelopes to the voices of two other readers.
"""

from typing import NamedTuple

import numpy as np
import soundfile as sf
from scipy.ndimage import uniform_filter1d
from scipy.signal import oaconvolve

from benchmarks import mixtures
from benchmarks.harness import Table, data, on_both_cores
from benchmarks.listeners import Listeners
from neurosep.arrays import Floats

DECODERS = ("ridge", "cnn")
SECONDS, _TRIALS = 570, 10
SIDE_RATE, RATE = 125, 16_000
_SEATS_DEGREES = (-45, 45)
_SPELL_SECONDS = (45, 150)  # the shortest and the longest time between switches
TUNED_ON = slice(0, None, 2)  # We tuned on every second listener.


class Plan(NamedTuple):
    """A Plan says how the story is presented: in trials, with switches, or with late decoding."""

    trials: int = 1
    switches: bool = False
    late_seconds: float = 0.0


PLANS = {
    "ten trials of 57 s": Plan(trials=_TRIALS),
    "570 s on one talker": Plan(),
    "the same, 1.5 s late": Plan(late_seconds=1.5),
    "570 s with switches": Plan(switches=True),
}


def follow() -> Table:
    """Score each of the PLANS with each decoder. The listeners that we tuned on are kept apart."""
    table: Table = [("", "decoder", "right", "confidence", "dB", "tuned on: right", "dB")]
    for name, by_decoder in zip(PLANS, on_both_cores(_score, PLANS.values()), strict=True):
        for decoder, scores in zip(DECODERS, by_decoder, strict=True):
            right, confidence, gain = np.delete(scores, TUNED_ON, axis=0).mean(axis=0)
            tuned_right, _, tuned_gain = scores[TUNED_ON].mean(axis=0)
            others = f"{right:.0%}", f"{confidence:.0%}", f"{gain:.1f}"
            table.append((name, decoder, *others, f"{tuned_right:.0%}", f"{tuned_gain:.1f}"))
    return table


def read_story() -> dict[str, Floats]:
    """Return each decoder's output for every listener, and the two stories' envelopes.

    All the arrays are sampled at SIDE_RATE.
    """
    with np.load(data("listeners/story.npz")) as file:
        return {name: file[name].astype(float) for name in (*DECODERS, "attended", "ignored")}


def _score(plan: Plan) -> Floats:
    """Return the share of the time on the right talker, the confidence and the gain in dB.

    The result has shape (decoders, listeners, 3).
    """
    story = read_story()
    attended, ignored = scene(story["attended"], story["ignored"], plan.switches)
    trials = [Listeners(mix, RATE) for mix in np.split(attended + ignored, plan.trials)]
    delay = round(plan.late_seconds * SIDE_RATE)

    def score(side: Floats) -> tuple[float, float, float]:
        late = np.pad(side, (delay, 0))[: SECONDS * SIDE_RATE]
        pieces = zip(trials, np.split(late, plan.trials), strict=True)
        results = [trial.separate(piece) for trial, piece in pieces]
        target = np.concatenate([stems[0] for stems, _ in results])
        confidence = np.mean([found.confidence for _, found in results])
        return (
            share_right(target, attended, ignored),
            confidence,
            mean_gain(target, attended, ignored),
        )

    return np.array([list(map(score, story[decoder])) for decoder in DECODERS])


def scene(attended: Floats, ignored: Floats, switches: bool) -> Floats:
    """Return the attended and the ignored sound in the room, with shape (2, samples, channels).

    The arguments are the stories' envelopes. At each switch, the two talkers swap stories.
    """
    ends = np.cumsum(np.random.default_rng(0).uniform(*_SPELL_SECONDS, SECONDS))
    times = np.arange(SECONDS * RATE) / RATE
    is_traded = switches & (np.searchsorted(ends, times) % 2 == 1)
    stories = np.array(
        [np.interp(times * SIDE_RATE, np.arange(len(x)), x.clip(0)) for x in (attended, ignored)]
    )
    by_seat = np.where(is_traded, stories[::-1], stories)
    responses, azimuths = mixtures.room("room")
    readers = sorted(data("scenes/talkers").glob("*.flac"))[-2:]
    images = []
    for envelope, reader, degrees in zip(by_seat, readers, _SEATS_DEGREES, strict=True):
        voice = envelope * np.resize(_unmodulated(sf.read(reader)[0]), len(envelope))
        taps = responses[np.abs(azimuths - degrees).argmin()]
        image = oaconvolve(voice[:, None], taps.T, axes=0)[: len(voice)]
        images.append(0.05 * image / image.std())
    return np.where(is_traded[:, None], images[::-1], images)


def _unmodulated(speech: Floats) -> Floats:
    """Return a reader's voice at a constant level, with the pauses cut out."""
    level = np.sqrt(uniform_filter1d(speech**2, RATE // 40).clip(0))
    is_spoken = level > level.mean() / 4
    return speech[is_spoken] / level[is_spoken]


def share_right(target: Floats, attended: Floats, ignored: Floats) -> float:
    """Return the share of seconds in which the target keeps more attended than ignored sound."""
    y, *sounds = (x.reshape(len(x) // RATE, -1) for x in (target, attended, ignored))
    kept, leaked = (np.sum(y * x, axis=1) / np.sum(x * x, axis=1) for x in sounds)
    return float(np.mean(kept > leaked))


def mean_gain(target: Floats, attended: Floats, ignored: Floats) -> float:
    """Return the mean SI-SDR improvement over windows of 10 s, each capped at ±30 dB."""
    windows = (np.split(x, len(x) // RATE // 10) for x in (target, attended, ignored))
    gains = [mixtures.improvement(y, a + i, a) for y, a, i in zip(*windows, strict=True)]
    return float(np.clip(gains, -30, 30).mean())
