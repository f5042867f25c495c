"""Measure the load and the delay of `live`.

The sound is 48 kHz stereo, and the simulated EEG has 64 channels at 500 Hz.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr
from scipy.signal import correlate

from benchmarks import mixtures, sides
from benchmarks.harness import Table, run
from benchmarks.peers import online_auxiva
from benchmarks.rig import CONFINED, JACK_BLOCK, JACK_RATE, Amplifier, jack_ports, jack_server
from neurosep import Decoder
from neurosep.arrays import Floats
from neurosep.files.results.sessions import Recorder, Session
from neurosep.live import BOOST_DB, LATENCY_MS

SECONDS, CUT = 600, (240, 300)  # the session's length, and the span in which its amplifier is off
_EEG_RATE, _CHANNELS = 500, 64
_NOISE = 8  # the noise's amplitude in each channel, where the response's is at most 1


class Heard(NamedTuple):
    """Heard holds 50 s of a mixture, its attended source and the EEG, to be played in a loop."""

    mix: Floats
    attended: Floats
    eeg: Floats


def ten_minutes(seconds: int = SECONDS, cut: tuple[int, int] = CUT) -> Table:
    """Measure a session through JACK and LSL, in which the EEG is cut off for a while.

    This process takes the place of the room and the listener's ears. It feeds the session's
    microphones, and records what the session plays.
    """
    os.environ.update(CONFINED)
    heard = _listener()
    eeg = np.resize(heard.eeg, (seconds * _EEG_RATE, _CHANNELS))
    words = "device:system --eeg lsl:amplifier --decoder decoder.npz --play system -o out --json"
    command = [sys.executable, "-m", "neurosep", "live", *words.split()]
    with jack_server(), _Loop(heard.mix, seconds) as loop:
        over_a_wire = loop.through(loop.inputs, loop.outputs, 2).delay(1)
        with Amplifier("amplifier", eeg, _EEG_RATE) as amplifier:
            session = subprocess.Popen(command, stdout=subprocess.PIPE)
            while not Path("out/recording/session.json").exists() and session.poll() is None:
                time.sleep(0.1)
            time.sleep(0.5)
            loop.through(jack_ports("in") - loop.inputs, jack_ports("out") - loop.outputs, 0)
            amplifier.start = start = amplifier.clock()
            time.sleep(cut[0])
        time.sleep(cut[1] - cut[0])
        with Amplifier("amplifier", eeg, _EEG_RATE, start=start):
            time.sleep(seconds - cut[1])
            session.send_signal(signal.SIGINT)
            report = json.loads(session.communicate()[0])

    subprocess.run([*command[:4], "out", "-o", "again"], check=True, capture_output=True)
    decisions = [Path(folder, "attention.csv").read_text() for folder in ("out", "again")]
    delays = [1000 * (loop.delay(at) - over_a_wire) / JACK_RATE for at in (1, cut[1] - 2)]
    spells = {
        "before": (20, cut[0]),
        "during": (cut[0] + 5, cut[1]),
        "after": (cut[1] + 10, seconds),
    }
    gains = [f"{_gain(heard, loop, *spell):.1f}" for spell in spells.values()]
    return [
        (f"{report['duration']:.0f} s", "measured"),
        ("all the work, as a share of one core", f"{report['realtime_factor']:.0%}"),
        ("99.9% of the blocks are done within", f"{report['block_load']:.0%} of a block"),
        ("dropouts", f"{report['dropouts']} in {report['duration'] * JACK_RATE / JACK_BLOCK:,.0f}"),
        ("delay beyond a wire's, at first and later", " and ".join(f"{x:.1f} ms" for x in delays)),
        ("EEG missing", f"{report['signal_missing']:.0f} s"),
        ("gain in what is played: before, in and after the cut", f"{', '.join(gains)} dB"),
        ("a replay decides the same", "yes" if decisions[0] == decisions[1] else "no"),
    ]


def an_hour() -> Table:
    """Measure the memory and the processor time of replaying 5 and 60 minutes of a recording."""
    heard = _listener()
    started = time.process_time()
    online_auxiva.separate(heard.mix, JACK_RATE, LATENCY_MS, 10)
    peer = (time.process_time() - started) * JACK_RATE / len(heard.mix)
    table: Table = [("a replay", "peak memory", "of one core", "online AuxIVA alone", "ratio")]
    for minutes in (5, 60):
        folder = _write_recording(heard, minutes)
        cost = run("neurosep", "live", folder, "-o", folder)
        ours = json.loads((folder / "report.json").read_text())["realtime_factor"]
        shares = f"{ours:.0%}", f"{peer:.0%}", f"{peer / ours:.1f}×"
        table.append((f"{minutes} minutes", f"{cost.gib:.2f} GiB", *shares))
    return table


class _Loop:
    """A _Loop plays a sound repeatedly through JACK, and records what comes back."""

    def __init__(self, sound: Floats, seconds: int) -> None:
        import sounddevice

        sounddevice._terminate()  # Another import may have listed the devices before JACK started.
        sounddevice._initialize()
        self.sound = sound
        # Filling the array with ones maps its memory now, and not during the audio callback.
        self.back = np.ones((seconds * JACK_RATE, 2), np.float32)
        self._at = len(self.back)
        self._stream = sounddevice.Stream(
            JACK_RATE, JACK_BLOCK, "system", 2, "float32", "low", callback=self._exchange
        )

    def __enter__(self) -> "_Loop":
        self._stream.start()
        self.inputs, self.outputs = jack_ports("in"), jack_ports("out")
        return self

    def __exit__(self, *error: object) -> None:
        import sounddevice

        self._stream.close()
        # By the time that Python exits, the JACK server has gone and PortAudio would abort.
        sounddevice._terminate()

    def through(self, inputs: set[str], outputs: set[str], seconds: float) -> "_Loop":
        """Route the sound through these ports, restart it, and wait for this many seconds."""
        for pair in self._pairs(self.outputs, self.inputs):
            subprocess.run(["jack_disconnect", *pair], capture_output=True)
        for pair in {*self._pairs(self.outputs, inputs), *self._pairs(outputs, self.inputs)}:
            subprocess.run(["jack_connect", *pair], check=True)
        self._at = 0
        time.sleep(seconds)
        return self

    def sent(self, sound: Floats, second: int, delay: int = 0) -> Floats:
        """Return the part of a looped sound that was sent `delay` samples before this second."""
        return sound[(second * JACK_RATE - delay + np.arange(JACK_RATE)) % len(sound)]

    def came(self, second: int) -> Floats:
        """Return the sound that came back during this second."""
        return self.back[second * JACK_RATE :][:JACK_RATE]

    def delay(self, second: int) -> int:
        """Return the delay in samples from sending to receiving, measured during this second."""
        match = correlate(self.came(second)[:, 0], self.sent(self.sound, second)[:, 0])
        return int(match.argmax()) - JACK_RATE + 1

    @staticmethod
    def _pairs(outputs: set[str], inputs: set[str]) -> list[tuple[str, str]]:
        return list(zip(sorted(outputs), sorted(inputs), strict=True))

    def _exchange(self, back: Floats, out: Floats, samples: int, *_: Any) -> None:
        out[:] = 0
        if self._at + samples <= len(self.back):
            out[:] = self.sound[self._at % len(self.sound) :][:samples]
            self.back[self._at :][:samples] = back
            self._at += samples


def _gain(heard: Heard, loop: _Loop, start: int, stop: int) -> float:
    """Return the median gain in dB over the seconds from `start` to `stop`."""
    delay = loop.delay(1)
    gains = [
        mixtures.improvement(loop.came(t), *(loop.sent(x, t, delay) for x in heard[:2]))
        for t in range(start, stop - 1)
    ]
    return float(np.median(gains))


def _listener() -> Heard:
    """Simulate a listener to one scene, and write a decoder that is trained on another scene."""
    rng = np.random.default_rng(0)
    pattern = rng.uniform(-1, 1, _CHANNELS)

    def listen(image: Floats, rate: int) -> tuple[Floats, Floats]:
        envelope = soxr.resample(sides.envelope(image, rate)[0, :-1], sides.RATE, _EEG_RATE)
        response = np.outer(np.roll(envelope / envelope.std(), _EEG_RATE // 10), pattern)
        return np.float32(response + _NOISE * rng.standard_normal(response.shape)), envelope

    training, scene = mixtures.scene("room", 0), mixtures.scene("room", 4)
    eeg, envelopes = zip(*(listen(image, training.rate) for image in training.images), strict=True)
    Decoder.train(eeg, envelopes, _EEG_RATE).save("decoder.npz")
    sounds = (soxr.resample(x, scene.rate, JACK_RATE) for x in (scene.mix, scene.images[0]))
    return Heard(*map(np.float32, sounds), listen(scene.images[0], scene.rate)[0])


def _write_recording(heard: Heard, minutes: int) -> Path:
    folder = Path(str(minutes))
    folder.mkdir()
    settings = {"boost": BOOST_DB, "latency": LATENCY_MS}
    session = Session(
        "", settings, [], "eeg", _EEG_RATE, _CHANNELS, None, [*range(_CHANNELS)], None
    )
    recorder = Recorder(folder, session, JACK_RATE, 2, {"decoder.npz": Path("decoder.npz")})
    for _ in range(60 * minutes * JACK_RATE // len(heard.mix)):
        recorder.add_sound(heard.mix)
        recorder.add_signal(heard.eeg)
        recorder.flush()
    return folder
