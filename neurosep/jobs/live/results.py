"""The files and findings of a live run, written as it goes."""

from contextlib import ExitStack
from typing import Self

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.segments import AudioStream
from neurosep.files.audio.writing import fits_in_wav, rescale, wav_writer
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.reports import Report
from neurosep.files.results.responses import save_side
from neurosep.files.spool import Spool
from neurosep.jobs.live.signals import LiveSignal
from neurosep.jobs.live.sounds import Sound
from neurosep.jobs.stems import write_attention
from neurosep.live.engine import Live
from neurosep.live.steering import Decision

SOUNDS = ["target.wav", "residual.wav", "enhanced.wav"]
SIDE = "side.npz"
_LEAST_SOURCES = 2
_WORTH_TELLING_SECONDS = 3  # without a signal; decoding needs two to start


def with_unknown(probabilities: Floats) -> Floats:
    """Until sources are found, two stand for them."""
    return probabilities if len(probabilities) else np.full(_LEAST_SOURCES, 1 / _LEAST_SOURCES)


class LiveResults(ExitStack):
    """After the block, `finish` writes the rest and gives the findings."""

    def __init__(self, folder: ResultFolder, live: Live, sound: Sound, signal: LiveSignal) -> None:
        super().__init__()
        self._folder = folder
        self._live = live
        self._signal = signal
        self._like = AudioStream(lambda: iter([]), sound.rate, sound.samples, sound.channels)
        self._stems = len(sound.stems)
        self._decisions = Spool[Decision]()
        self._to_drop = live.delay
        self.samples = 0  # written

    def __enter__(self) -> Self:
        paths = map(self._folder.staged, SOUNDS)
        self._files = [self.enter_context(wav_writer(path, self._like)) for path in paths]
        return self

    def write(self, target: Floats, residual: Floats) -> None:
        """The next (samples, channels), as they came out of `Live`."""
        dropped = min(self._to_drop, len(target))
        self._to_drop -= dropped
        self.samples += len(target) - dropped
        sounds = target, residual, self._live.mix(target, residual)
        for append, sound in zip(self._files, sounds, strict=True):
            append(sound[dropped:])

    def take_decisions(self) -> list[Decision]:
        waiting = self._live.decisions
        new = [waiting.popleft() for _ in range(len(waiting))]
        for decision in new:
            self._decisions.append(decision)
        return new

    def flush(self) -> None:
        """Draw out the sound that is still inside `Live`."""
        silence = np.zeros((self._live.delay, self._like.channels), np.float32)
        self.write(*self._live.split(silence, [silence] * self._stems))

    def finish(self) -> Report:
        written = self._like._replace(samples=self.samples)
        if fits_in_wav(written) and not fits_in_wav(self._like):  # more programs open plain WAV
            for name in SOUNDS:
                rescale(self._folder.staged(name), self._folder.staged("scratch"), written)
        if self._signal.decoder:
            self._write_side(written.duration)
        findings = self._attention(written.duration)
        missing = self._seconds_missing()
        findings |= {"duration": written.duration, "signal_missing": round(missing, 2)}
        return findings | {"warnings": self._warnings(findings)}

    def _write_side(self, duration: float) -> None:
        """Where nothing was decoded it is 0, the side's mean."""
        assert self._signal.decoder
        model = self._signal.decoder.model
        side = np.zeros((model.rows, round(duration * model.rate)), np.float32)
        done = 0
        for decision in self._decisions:
            if decision.side is not None:
                new = decision.side[:, : max(side.shape[1] - done, 0)]
                side[:, done : done + new.shape[1]] = np.nan_to_num(new)
                done += new.shape[1]
        save_side(self._folder.staged(SIDE), side, model.rate, self._signal.decoder.response)

    def _attention(self, duration: float) -> Report:
        """A row for the start, and one for each decision, which holds until the next."""
        found = max((len(each.probabilities) for each in self._decisions), default=self._stems)
        names = self._live.source_names(max(found, _LEAST_SOURCES))
        times = np.zeros(1 + len(self._decisions))
        table = np.zeros((len(times), len(names)))
        is_steered = np.zeros(len(times), bool)
        unknown = self._stems or _LEAST_SOURCES
        table[0, :unknown] = 1 / unknown
        for row, decision in enumerate(self._decisions, 1):
            times[row] = (decision.sample - self._live.delay) / self._like.rate
            probabilities = with_unknown(decision.probabilities)
            table[row, : len(probabilities)] = probabilities
            is_steered[row] = decision.is_steered
        write_attention(self._folder, times.round(3), dict(zip(names, table.T, strict=True)))

        shares = np.diff(times, append=duration) / duration
        attention = dict(zip(names, (shares @ table).round(4).tolist(), strict=True))
        return {
            "sources_found": found,
            "confidence": round(float(shares @ table.max(axis=1)), 4),
            "steered": round(float(shares @ is_steered), 4),
            "attention": attention,
            "attended": max(names, key=attention.__getitem__) if is_steered.any() else None,
        }

    def _seconds_missing(self) -> float:
        ticks = sum(not decision.usable for decision in self._decisions)
        return ticks * self._live.tick_size / self._like.rate

    def _warnings(self, findings: Report) -> list[str]:
        signal = "EEG" if self._signal.decoder else "side"
        warnings = []
        if not findings["sources_found"]:
            warnings.append(
                "no sources came apart, so the target is the mixture; that takes 3 s of talkers "
                "in different places on two live channels, or else --stem"
            )
        if findings["signal_missing"] > _WORTH_TELLING_SECONDS:
            warnings.append(f"there was no usable {signal} for {findings['signal_missing']:.0f} s")
        return warnings
