"""Write the files of a live run as it goes, and work out the findings for its report."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self

import numpy as np

from neurosep.arrays import Floats
from neurosep.dsp.segments import AudioStream
from neurosep.files.audio.writing import fits_in_wav, rescale, wav_writer
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.live_runs import DECODED
from neurosep.files.results.reports import Report
from neurosep.files.results.responses import save_side
from neurosep.files.spool import Spool
from neurosep.jobs.live.signals import LiveSignal
from neurosep.jobs.live.sounds import Sound
from neurosep.jobs.stems import write_attention
from neurosep.live.conditions import SteeringLog, score_conditions, shares_of_lead
from neurosep.live.engine import Live, LiveBlock
from neurosep.live.steering import Decision
from neurosep.live.timetable import Applied
from neurosep.study.markers import Period
from neurosep.threads import drained

SOUNDS = ["target.wav", "residual.wav", "enhanced.wav"]
SIDE = "side.npz"
_LEAST_SOURCES = 2
# A signal that is missing for longer than this gets a warning. Decoding needs 2 s to start.
_WORTH_TELLING_SECONDS = 3


def with_unknown(probabilities: Floats) -> Floats:
    """Return the probabilities, or two equal ones if no sources have been found yet."""
    return probabilities if len(probabilities) else np.full(_LEAST_SOURCES, 1 / _LEAST_SOURCES)


class LiveResults(ExitStack):
    """LiveResults writes the sounds of a run, and collects its decisions.

    Use it in a `with` block. After the block, `finish` writes the other files and returns the
    findings.
    """

    def __init__(self, folder: ResultFolder, live: Live, sound: Sound, signal: LiveSignal) -> None:
        super().__init__()
        self._folder = folder
        self._live = live
        self._signal = signal
        self._like = AudioStream(lambda: iter([]), sound.rate, sound.samples, sound.channels)
        self._stems = len(sound.stems)
        self._decisions = Spool[Decision]()
        self._applied: list[Applied] = []
        self._to_drop = live.delay
        self.samples = 0  # written so far

    def __enter__(self) -> Self:
        paths = map(self._folder.staged, SOUNDS)
        self._files = [self.enter_context(wav_writer(path, self._like)) for path in paths]
        return self

    def write(self, block: LiveBlock) -> None:
        """Append the next (samples, channels) of each sound, as they came out of `Live`."""
        dropped = min(self._to_drop, len(block.target))
        self._to_drop -= dropped
        self.samples += len(block.target) - dropped
        for append, sound in zip(self._files, block, strict=True):
            append(sound[dropped:])

    def take_decisions(self) -> tuple[list[Decision], list[Applied]]:
        """Keep and return the new decisions, and the changes that the audio path has applied."""
        timetable = self._live.timetable
        decisions, applied = drained(timetable.decisions), drained(timetable.applied)
        for decision in decisions:
            self._decisions.append(decision)
        self._applied += applied
        return decisions, applied

    def flush(self) -> None:
        """Feed `Live` silence, to write out the delayed sound that it still holds."""
        silence = np.zeros((self._live.delay, self._like.channels), np.float32)
        self.write(self._live.outputs(silence, [silence] * self._stems))

    @property
    def duration(self) -> float:
        """Return the seconds of sound that have been written."""
        return self.samples / self._like.rate

    def finish(self, periods: Sequence[Period], boost: float, is_experiment: bool) -> Report:
        """Write the tables and the decoded side information, and return the findings."""
        written = self._like._replace(samples=self.samples)
        # More programs can open plain WAV than RF64.
        if fits_in_wav(written) and not fits_in_wav(self._like):
            for name in SOUNDS:
                rescale(self._folder.staged(name), self._folder.staged("scratch"), written)
        if self._signal.decoder:
            self._write_side(self.duration)
        found = max([self._stems, *(len(each.probabilities) for each in self._applied)])
        instructed = (1 + period.instructed for period in periods if period.instructed)
        names = self._live.source_names(max(found, _LEAST_SOURCES, *instructed))
        log = self._log(len(names))
        times = log.times.round(3)
        write_attention(self._folder, times, dict(zip(names, log.applied.T, strict=True)))
        if is_experiment:
            decoded = dict(zip(names, log.decoded.T, strict=True))
            write_attention(self._folder, times, decoded, DECODED)
        findings = {"sources_found": found} | self._attention(log, names)
        findings |= {"duration": self.duration, "signal_missing": round(self._seconds_missing(), 2)}
        findings["conditions"] = score_conditions(log, periods, names, boost)
        findings["periods"] = [
            {"start": start, "stop": stop, "mode": mode, "attend": None if n is None else names[n]}
            for start, stop, mode, n in periods
        ]
        return findings | {"warnings": self._warnings(findings)}

    def _write_side(self, duration: float) -> None:
        """Write the decoded side information, with its mean of 0 wherever nothing was decoded."""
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

    def _log(self, sources: int) -> SteeringLog:
        """Return a row for the start, and one for each change that the audio path applied."""
        unknown = np.ones(self._stems) / max(self._stems, 1)
        rows = [Applied(self._live.delay, unknown, unknown, False), *self._applied]
        tables = np.zeros((2, len(rows), sources))
        for number, row in enumerate(rows):
            both = with_unknown(row.probabilities), with_unknown(row.decoded)
            tables[:, number, : len(both[0])] = both
        times = (np.array([row.sample for row in rows]) - self._live.delay) / self._like.rate
        return SteeringLog(times, tables[0], tables[1], np.array([row.is_steered for row in rows]))

    def _attention(self, log: SteeringLog, names: Sequence[str]) -> Report:
        shares = np.diff(log.times, append=self.duration) / self.duration
        attention = dict(zip(names, (shares @ log.applied).round(4).tolist(), strict=True))
        # In every mode, only the EEG says how likely the target is to be the attended source.
        right = np.sum(shares_of_lead(log.applied) * log.decoded, axis=1)
        is_steered = log.is_steered
        return {
            "confidence": round(float(shares @ right), 4),
            "steered": round(float(shares @ is_steered), 4),
            "attention": attention,
            "attended": max(names, key=attention.__getitem__) if is_steered.any() else None,
        }

    def _seconds_missing(self) -> float:
        ticks = sum(not decision.usable for decision in self._decisions)
        return ticks * self._live.tick_size / self._like.rate

    def _warnings(self, findings: Report) -> list[str]:
        signal = "EEG" if self._signal.kind == "eeg" else "side information"
        warnings = []
        if not findings["sources_found"]:
            warnings.append(
                "The target is the mixture, because no sources came apart. Separation needs 3 s "
                "of talkers in different places, on two working channels. Check the microphones, "
                "or give the sources with --stem."
            )
        if self._signal.picks and findings["signal_missing"] > _WORTH_TELLING_SECONDS:
            warnings.append(
                f"There was no usable {signal} for {findings['signal_missing']:.0f} s. Check that "
                "its source was sending, and that it was not flat."
            )
        return warnings
