"""Score how well decoded EEG follows the sounds that were heard, for both `train` and `test`."""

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
from neurosep.pipelines import WINDOWS
from neurosep.pipelines.trial_reading import Heard, find_overlaps
from neurosep.pipelines.trials import Trial
from neurosep.study.labels import with_carried
from neurosep.wording import counted

# Two sounds are the same if they correlate above this level, which allows a frame or two of offset.
_SAME_SOUND = 0.7


class TrialScore(NamedTuple):
    """A TrialScore holds one trial's correlations and the decision in each of its windows.

    A rival is a sound that competes with the attended one. It is an ignored sound or, if the trial
    has none, the attended sound shifted in time.
    """

    row: Trial
    shifted: Floats  # as `scores.shifted_correlations` gives them
    rival_correlation: float  # over the whole trial, and averaged over the rivals
    decisions: dict[float, scores.Decisions]  # for each window length, in seconds
    frames: Ints  # the indices of the scored frames, which the windows divide up in order
    # By how much `correlation` would exceed `rival_correlation` if the listener followed the whole
    # mixture and attended to nothing.
    mixture_advantage: float | None
    signature: str
    share: float  # the share of the trial's frames that were scored

    @property
    def correlation(self) -> float:
        """Return the correlation between the decoded and the attended sound, over the trial."""
        return float(self.shifted[0])

    @property
    def guessing(self) -> float:
        """Return the share of decisions that random guessing would get right."""
        return 1 / (1 + max(1, len(self.row.ignored)))

    def in_windows(self, seconds: float) -> Report:
        """Return the mean correlations and accuracy over windows of this length, or None for each.

        The values are None if the trial is too short for such a window.
        """
        names = ("r_attended", "r_ignored", "accuracy")
        return {
            name: float(values.mean()) if len(values) else None
            for name, values in zip(names, self.decisions[seconds], strict=True)
        }

    def table_rows(self, own: Report) -> Iterator[Report]:
        """Yield a row of the table of trials for each length of window.

        Each row also gets the command's `own` cells, and the cells carried over from the manifest.
        """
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
        """Return the number of decisions that were made in windows of this length."""
        return len(self.decisions[seconds].correct)


def compared(trial: Heard, side: Floats, rate: float = RATE) -> tuple[Floats, Floats]:
    """Return the decoded signal and the sounds, in the form in which decisions compare them.

    The decoded signal is (rows, frames). The sounds are (sounds, rows, frames), with the attended
    sound first. If the decoder has matched rows (see `attention.matched`), those rows are used.
    Otherwise its estimates of the sound are used.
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
    """Score each trial's decoded (rows, frames) signal, and return the scores and any warnings.

    EEG that an earlier trial already had, with the same sound and decoder, is not scored again.
    """
    if overlaps is None:
        overlaps = find_overlaps([trial.identity for trial in trials], rate)
    included = [trial.good.copy() for trial in trials]
    signatures = [trial.identity.signature for trial in trials]
    repeating = set()
    for match in sorted(overlaps, key=lambda match: match.second):
        first, second = trials[match.first], trials[match.second]
        in_first, in_second = match.shared(len(first.good), len(second.good))
        if not _is_same_sound(first.sounds.target[:, in_first], second.sounds.target[:, in_second]):
            continue
        if first.row.decoder == second.row.decoder:
            included[match.second][in_second] = False
            repeating.add(match.second)
        else:  # Two decoders are compared. The shared signature shows that the EEG is the same.
            signatures[match.second] = signatures[match.first]

    scored = [
        _score(trial, side, good, own_signature, windows, rate)
        for trial, side, good, own_signature in zip(
            trials, decoded, included, signatures, strict=True
        )
        if good.sum() >= rate / 2
    ]
    if not repeating:
        return scored, []
    example = trials[min(repeating)].row.name
    return scored, [
        "The EEG and sound of an earlier trial are repeated in "
        f"{counted(len(repeating), 'trial')}, such as {example}. "
        "The shared part is scored only once."
    ]


def _is_same_sound(first: Floats, second: Floats) -> bool:
    if first.shape != second.shape or first.shape[1] < RATE / 2:
        return False
    first, second = (standardised(gaussian_filter1d(x, 2)) for x in (first, second))
    return bool(np.mean(first * second) > _SAME_SOUND)


def _score(
    trial: Heard,
    side: Floats,
    included: Flags,
    signature: str,
    windows: Sequence[float],
    rate: float,
) -> TrialScore:
    """Score one trial on its `included` frames. The signals are (rows, frames) at `rate` Hz.

    If the trial has no ignored sound, the rival is the attended sound shifted by half the trial.
    """
    target = trial.sounds.target[:, included]
    decoded = side[: len(target), included]
    rivals = [sound[:, included] for sound in trial.sounds.ignored] or [scores.mismatch(target)]
    beyond = decoded.shape[1] + 1
    observed, (attended, *others) = (x[..., included] for x in compared(trial, side, rate))
    others = others or [scores.mismatch(attended)]
    decisions = {
        seconds: scores.decide(observed, attended, others, round(min(seconds * rate, beyond)))
        for seconds in windows
    }
    rival = float(np.mean([scores.shifted_correlations(decoded, rival)[0] for rival in rivals]))
    advantage = None
    if trial.sounds.mixture is not None:
        mixture = trial.sounds.mixture[:, included]
        following = confounds.explained_by(mixture[None], standardised(decoded), rate)
        advantage = confounds.advantage(following, target, rivals)
    shifted = scores.shifted_correlations(decoded, target)
    frames = np.flatnonzero(included)
    return TrialScore(
        trial.row, shifted, rival, decisions, frames, advantage, signature, included.mean()
    )


def against_chance(trials: Sequence[TrialScore], cross_validated: bool) -> tuple[float, float]:
    """Return the trials' mean correlation, and the level under which luck stays 95% of the time.

    Each trial is weighted by the share of its frames that were scored, which leaves out frames that
    are marked bad or that overlap an earlier trial.
    """
    shifted, shares = [trial.shifted for trial in trials], [trial.share for trial in trials]
    recordings = [trial.signature or trial.row.name for trial in trials]
    return scores.against_chance(np.array(shifted), cross_validated, shares, recordings)


def pooled_accuracy(trials: Sequence[TrialScore], windows: Sequence[float]) -> list[Report]:
    """Return the accuracy over all the trials, for each length of window that gave decisions."""
    pooled = []
    for seconds in sorted(set(windows)):
        correct = np.concatenate([[], *(trial.decisions[seconds].correct for trial in trials)])
        if len(correct):
            pooled.append(
                {"window": seconds, "decisions": len(correct), "accuracy": correct.mean()}
            )
    return pooled


def chance_warnings(correlation: float, chance: float) -> list[str]:
    """Return a list with one warning if the correlation is not above chance, or an empty list."""
    if correlation > chance:
        return []
    return [
        f"The decoder does no better than chance (r = {correlation:.3f}). "
        "Check that each trial's EEG is paired with the right sound, and that they start together."
    ]


def check_windows(windows: Sequence[float]) -> None:
    """Raise InputError unless there are windows, and each is finite and lasts 0.1 s or more."""
    if not (len(windows) and all(0.1 <= seconds < np.inf for seconds in windows)):
        raise InputError(
            "The value of ",
            Parameter("windows"),
            " must be a list of lengths in seconds, each 0.1 or more.",
        )


def window_warnings(trials: Sequence[TrialScore], windows: Sequence[float]) -> list[str]:
    """Return warnings about window lengths that are listed twice, or are too long for a trial.

    The default lengths are meant to suit short and long trials alike, so it is enough if one fits.
    """
    if tuple(windows) == WINDOWS and all(trial.count(min(WINDOWS)) for trial in trials):
        return []
    warnings: list[str] = []
    for seconds, times in Counter(windows).items():
        if times > 1:
            repeat = f" has the length {seconds:g} s {times} times. That length is scored once."
            warnings.append(Message("The list in ", Parameter("windows"), repeat))
        if short := sum(not trial.count(seconds) for trial in trials):
            too_long = (
                f"A window of {seconds:g} s is too long for {short} of "
                f"{counted(len(trials), 'trial')}. A trial that is shorter than the window gives "
                "no decision of that length, and the other lengths are not affected. To score only "
                "lengths that fit, list them in "
            )
            warnings.append(Message(too_long, Parameter("windows"), "."))
    return warnings
