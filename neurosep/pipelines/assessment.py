"""How well decoded EEG follows what was heard: the scores that `train` and `test` share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from neurosep.arrays import Flags, Floats, Ints, standardised
from neurosep.attention.matched import MatchedRows
from neurosep.decoding import scores
from neurosep.decoding.preprocessing import RATE
from neurosep.decoding.sign_hashes import Match
from neurosep.errors import InputError, Message, Parameter
from neurosep.features import confounds
from neurosep.files.results.reports import Report
from neurosep.pipelines.trial_reading import Heard, find_overlaps
from neurosep.pipelines.trials import Trial
from neurosep.study.labels import with_carried

_SAME_SOUND = 0.7  # a correlation, which allows for a frame or two of slip


class TrialScore(NamedTuple):
    row: Trial
    shifted: Floats  # as `scores.shifted_correlations` gives them
    rival_correlation: float  # over the whole trial, and averaged over the rivals
    decisions: dict[float, scores.Decisions]  # for each window length, in seconds
    frames: Ints  # that were scored; windows are runs of these
    # What `correlation` would have over `rival_correlation`, for a listener who follows the mixture
    mixture_advantage: float | None
    signature: str
    share: float  # of its frames that were scored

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
                "mixture_advantage": self.mixture_advantage,
                "signature": self.signature,
            }
            yield with_carried(cells | own, self.row.carried)

    def count(self, seconds: float) -> int:
        return len(self.decisions[seconds].correct)


def compared(trial: Heard, side: Floats, rate: float = RATE) -> tuple[Floats, Floats]:
    """Return the (rows, frames) that decisions are made by, and the sounds in the same form.

    Those are (sounds, rows, frames), with the attended one first. A decoder's matched rows decide
    if it has any, and otherwise its estimates do.
    """
    target, ignored, _, features = trial.sounds
    if len(side) == len(target):
        return standardised(side), standardised(np.array([target, *ignored]))
    matched = MatchedRows(side[len(target) :], trial.good, rate)
    return matched.observed, matched.copies(features)


def score_trials(
    trials: Sequence[Heard],
    decoded: Iterable[Floats],
    windows: Sequence[float],
    overlaps: Sequence[Match] | None = None,
    rate: float = RATE,
) -> tuple[list[TrialScore], list[str]]:
    """Return the scores and any warnings. EEG that an earlier trial had is not scored again."""
    if overlaps is None:
        overlaps = find_overlaps([trial.identity for trial in trials], rate)
    counted = [trial.good.copy() for trial in trials]
    signatures = [trial.identity.signature for trial in trials]
    repeating = set()
    for match in sorted(overlaps, key=lambda match: match.second):
        first, second = trials[match.first], trials[match.second]
        in_first, in_second = match.shared(len(first.good), len(second.good))
        if not _is_same_sound(first.sounds.target[:, in_first], second.sounds.target[:, in_second]):
            continue
        if first.row.decoder == second.row.decoder:
            counted[match.second][in_second] = False
            repeating.add(match.second)
        else:  # as when decoders are compared; a report must still know them for one recording
            signatures[match.second] = signatures[match.first]

    scored = [
        _score(trial, side, good, own_signature, windows, rate)
        for trial, side, good, own_signature in zip(
            trials, decoded, counted, signatures, strict=True
        )
        if good.sum() >= rate / 2
    ]
    if not repeating:
        return scored, []
    example = trials[min(repeating)].row.name
    return scored, [
        f"{len(repeating)} trial(s), such as {example}, share EEG and sound with an earlier one, "
        "and that is scored only once"
    ]


def _is_same_sound(first: Floats, second: Floats) -> bool:
    if first.shape != second.shape or first.shape[1] < RATE / 2:
        return False
    first, second = (standardised(gaussian_filter1d(x, 2)) for x in (first, second))
    return bool(np.mean(first * second) > _SAME_SOUND)


def _score(
    trial: Heard,
    side: Floats,
    counted: Flags,
    signature: str,
    windows: Sequence[float],
    rate: float,
) -> TrialScore:
    """Signals are (rows, frames) at `rate` Hz. With nothing ignored, the rival is a mismatch."""
    target = trial.sounds.target[:, counted]
    decoded = side[: len(target), counted]
    rivals = [sound[:, counted] for sound in trial.sounds.ignored] or [scores.mismatch(target)]
    beyond = decoded.shape[1] + 1
    observed, (attended, *others) = (x[..., counted] for x in compared(trial, side, rate))
    others = others or [scores.mismatch(attended)]
    decisions = {
        seconds: scores.decide(observed, attended, others, round(min(seconds * rate, beyond)))
        for seconds in windows
    }
    rival = float(np.mean([scores.shifted_correlations(decoded, rival)[0] for rival in rivals]))
    advantage = None
    if trial.sounds.mixture is not None:
        mixture = trial.sounds.mixture[:, counted]
        following = confounds.explained_by(mixture[None], standardised(decoded), rate)
        advantage = confounds.advantage(following, target, rivals)
    shifted = scores.shifted_correlations(decoded, target)
    frames = np.flatnonzero(counted)
    return TrialScore(
        trial.row, shifted, rival, decisions, frames, advantage, signature, counted.mean()
    )


def against_chance(trials: Sequence[TrialScore], cross_validated: bool) -> tuple[float, float]:
    """The mean correlation, and what luck stays under 95% of the time.

    What marks or an overlap have left of a trial counts for only that much.
    """
    shifted, shares = [trial.shifted for trial in trials], [trial.share for trial in trials]
    recordings = [trial.signature or trial.row.name for trial in trials]
    return scores.against_chance(np.array(shifted), cross_validated, shares, recordings)


def pooled_accuracy(trials: Sequence[TrialScore], windows: Sequence[float]) -> list[Report]:
    """Return the share of right decisions in all the trials, for each length that gave any."""
    pooled = []
    for seconds in sorted(set(windows)):
        correct = np.concatenate([[], *(trial.decisions[seconds].correct for trial in trials)])
        if len(correct):
            pooled.append(
                {"window": seconds, "decisions": len(correct), "accuracy": correct.mean()}
            )
    return pooled


def chance_warnings(correlation: float, chance: float) -> list[str]:
    if correlation > chance:
        return []
    return [
        f"the decoder does no better than chance (r = {correlation:.3f}); "
        "check the timing and the pairing of EEG and sound"
    ]


def check_windows(windows: Sequence[float]) -> None:
    if not (len(windows) and all(0.1 <= seconds < np.inf for seconds in windows)):
        raise InputError(Parameter("windows"), " is a list of seconds, each 0.1 or more")


def window_warnings(trials: Sequence[TrialScore], windows: Sequence[float]) -> list[str]:
    warnings: list[str] = []
    for seconds, times in Counter(windows).items():
        if times > 1:
            repeat = f" has {seconds:g} s {times} times, and it is scored once"
            warnings.append(Message(Parameter("windows"), repeat))
        if short := sum(not trial.count(seconds) for trial in trials):
            warnings.append(
                f"a window of {seconds:g} s is too long for {short} of {len(trials)} trial(s), "
                "which give no decision for it"
            )
    return warnings
