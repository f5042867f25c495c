"""How well decoded EEG follows what was heard: the scores that `train` and `test` share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.decoding import scores
from neurosep.decoding.preprocessing import RATE
from neurosep.files.results.reports import Report
from neurosep.jobs.common import with_carried
from neurosep.jobs.trials import TrialRow


class TrialScore(NamedTuple):
    row: TrialRow
    shifted: Floats  # as `scores.shifted_correlations` gives them
    rival_correlation: float  # over the whole trial, and averaged over the rivals
    decisions: dict[float, scores.Decisions]  # for each window length, in seconds

    @property
    def correlation(self) -> float:
        return float(self.shifted[0])

    @property
    def guessing(self) -> float:
        """How often a guess is right."""
        return 1 / (1 + max(1, len(self.row.ignored)))

    def in_windows(self, seconds: float) -> Report:
        """The means over its windows of this length, which are None if it has none."""
        names = ("r_attended", "r_ignored", "accuracy")
        return {
            name: float(values.mean()) if len(values) else None
            for name, values in zip(names, self.decisions[seconds], strict=True)
        }

    def table_rows(self, own: Report) -> Iterator[Report]:
        """One for each length of window, with the command's `own` cells, and the manifest's."""
        for seconds in self.decisions:
            cells = {"trial": self.row.name, "window": seconds, "decisions": self.count(seconds)}
            cells |= self.in_windows(seconds) | {
                "guessing": self.guessing,
                "correlation": self.correlation,
                "rival_correlation": self.rival_correlation,
                "rival": "ignored" if self.row.ignored else "mismatch",
                "eeg": str(self.row.eeg),
            }
            yield with_carried(cells | own, self.row.carried)

    def count(self, seconds: float) -> int:
        return len(self.decisions[seconds].correct)


def score_trial(
    row: TrialRow,
    decoded: Floats,
    target: Floats,
    ignored: Sequence[Floats],
    windows: Sequence[float],
) -> TrialScore:
    """Signals are (rows, frames) at RATE. With nothing ignored, the rival is a mismatch."""
    rivals = ignored or [scores.mismatch(target)]
    beyond = decoded.shape[1] + 1
    decisions = {
        seconds: scores.decide(decoded, target, rivals, round(min(seconds * RATE, beyond)))
        for seconds in windows
    }
    rival = np.mean([scores.shifted_correlations(decoded, rival)[0] for rival in rivals])
    return TrialScore(row, scores.shifted_correlations(decoded, target), float(rival), decisions)


def against_chance(trials: Sequence[TrialScore]) -> tuple[float, float]:
    """The mean correlation, and what it stays under in 95% of shifts in time."""
    return scores.against_chance(np.mean([trial.shifted for trial in trials], axis=0))


def chance_warnings(correlation: float, chance: float) -> list[str]:
    if correlation > chance:
        return []
    return [
        f"the decoder does no better than chance (r = {correlation:.3f}); "
        "check the timing and the pairing of EEG and sound"
    ]


def window_warnings(trials: Sequence[TrialScore], windows: Sequence[float]) -> list[str]:
    warnings = []
    for seconds, times in Counter(windows).items():
        if times > 1:
            warnings.append(f"--windows has {seconds:g} s {times} times, and it is scored once")
        if short := sum(not trial.count(seconds) for trial in trials):
            warnings.append(
                f"a window of {seconds:g} s is too long for {short} of {len(trials)} trial(s), "
                "which give no decision for it"
            )
    return warnings
