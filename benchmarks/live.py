"""Measure how well `Live` separates sources and decodes EEG."""

import warnings
from itertools import product

import numpy as np

from benchmarks import conversations, mixtures, real_listeners, sides
from benchmarks.harness import Table, data, on_both_cores
from benchmarks.mixtures import Scene, improvement
from benchmarks.peers import online_auxiva
from neurosep import Decoder, Live
from neurosep.arrays import Floats
from neurosep.decoders.causal import CausalDecoder
from neurosep.features.envelope import given
from neurosep.live import LATENCY_MS

KINDS = ("room", "turning", "babble", "hall", "three")
SETTLING_SECONDS = 10
_PEER_MEMORIES = (2, 10)  # seconds
_DTU_RATE = 64


def replay(mix: Floats, rate: int, side: Floats, side_rate: float, latency: float) -> Floats:
    """Run a (samples, channels) mixture through `Live`, and return the target without its delay.

    All the side information is handed over at the start, but `Live` uses each value only once its
    time has come. `latency` is in milliseconds.
    """
    live = Live(rate, mix.shape[1], side_rate=side_rate, latency=latency)
    live.hear(side.T)
    target, _ = live.split(np.pad(mix, [(0, live.delay), (0, 0)]))
    return target[live.delay :]


def scenes() -> Table:
    """Score `Live` and online AuxIVA on each kind of scene, with true envelopes to steer by."""
    table: Table = [("scene", "eighth second", "from 10 s", "at 30 ms", "online AuxIVA")]
    for kind in KINDS:
        cases = [(kind, number) for number in range(mixtures.count(kind))]
        early, ours, slower, *peers = np.mean(on_both_cores(_score_scene, cases), axis=(0, 1))
        table.append((f"`{kind}`", *(f"{x:.1f}" for x in (early, ours, slower, max(peers)))))
    return table


def listeners() -> Table:
    """Score `Live` when it is steered by what was decoded from real listeners' EEG."""
    cases = list(product([False, True], real_listeners.DECODERS))
    table: Table = [("", "decoder", "right", "dB")]
    for (switches, decoder), (right, gain) in zip(
        cases, on_both_cores(_follow, cases), strict=True
    ):
        plan = "570 s with switches" if switches else "570 s on one talker"
        table.append((plan, decoder, f"{right:.0%}", f"{gain:.1f}"))
    return table


def decoding() -> Table:
    """Compare live and offline decoding of real EEG, by the correlation with the envelope."""
    names = sorted({path.stem.split("_")[1] for path in data("eeg/dtu").glob("*.npz")})
    by_listener = np.array(on_both_cores(_correlations, names))
    offline, live = by_listener.mean(axis=0)
    most_lost = np.max(by_listener[:, 0] - by_listener[:, 1])
    row = f"{len(names)} listeners", f"{offline:.3f}", f"{live:.3f}", f"{most_lost:.3f}"
    return [("r with the envelope", "offline", "live", "the most that one loses"), row]


def scene(kind: str, number: int) -> Scene:
    """Return the scene with this number, for one of the KINDS."""
    return conversations.turning(number) if kind == "turning" else mixtures.scene(kind, number)


def _score_scene(case: tuple[str, int]) -> list[list[float]]:
    """Return a row of gains in dB for each of the first two talkers.

    Online AuxIVA does not choose a talker, so it is scored by its best output.
    """
    heard = scene(*case)
    mix, rate = heard.mix, heard.rate
    eighth, settled = slice(7 * rate, 8 * rate), slice(SETTLING_SECONDS * rate, None)
    peers = [online_auxiva.separate(mix, rate, LATENCY_MS, memory) for memory in _PEER_MEMORIES]
    rows = []
    for image in heard.images[:2]:
        side = sides.envelope(image, rate)
        ours, slower = (replay(mix, rate, side, sides.RATE, ms) for ms in (LATENCY_MS, 30))
        scored = [([ours], eighth), *((each, settled) for each in ([ours], [slower], *peers))]
        rows.append(
            [max(improvement(y[at], mix[at], image[at]) for y in each) for each, at in scored]
        )
    return rows


def _follow(case: tuple[bool, str]) -> Floats:
    """Return the mean share of the time on the right talker, and the mean gain in dB.

    The means are over the listeners who were not used for tuning, as in the offline table.
    """
    switches, decoder = case
    story = real_listeners.read_story()
    sounds = real_listeners.scene(story["attended"], story["ignored"], switches)
    rate, scores = real_listeners.RATE, []
    for side in np.delete(story[decoder], real_listeners.TUNED_ON, axis=0):
        target = replay(sum(sounds), rate, side, real_listeners.SIDE_RATE, LATENCY_MS)
        settled = [x[SETTLING_SECONDS * rate :] for x in (target, *sounds)]
        scores.append([real_listeners.share_right(*settled), real_listeners.mean_gain(*settled)])
    return np.mean(scores, axis=0)


def _correlations(listener: str) -> Floats:
    """Return one listener's mean correlation with the envelope, offline and then live.

    Every trial has the same story, so each half of the story is held out in turn.
    """
    trials = [np.load(path) for path in sorted(data("eeg/dtu").glob(f"DTU_{listener}_*.npz"))]
    eeg, heard = ([trial[name] for trial in trials] for name in ("eeg", "envelope"))
    found = []
    for trained, tested in [(0, 1), (1, 0)]:
        halves = ([np.split(x, 2)[trained] for x in each] for each in (eeg, heard))
        decoder = Decoder.train(*halves, _DTU_RATE)
        for recording, envelope in zip(eeg, heard, strict=True):
            # The decoder warns that it was trained on this EEG, but we score only the other half.
            with warnings.catch_warnings(action="ignore"):
                offline = decoder.decode(recording, _DTU_RATE)[0]
            causal = CausalDecoder(decoder.model, _DTU_RATE)
            pieces = np.split(recording.T, len(offline) // 16, axis=1)
            live = np.nan_to_num(np.hstack([causal.decode(piece).side[0] for piece in pieces]))
            live = np.pad(live, (0, len(offline) - len(live)))
            truth = given(envelope.reshape(1, -1), _DTU_RATE, compress=True)[0]
            scored = np.split(np.array([truth, offline, live]), 2, axis=1)[tested]
            found.append(np.corrcoef(scored)[0, 1:])
    return np.mean(found, axis=0)
