"""Score trained decoders on test trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep.decoding.memory import Seen
from neurosep.decoding.preprocessing import RATE
from neurosep.decoding.switching import minimal_switch_duration
from neurosep.errors import InputError
from neurosep.files.results.decoders import SavedDecoder
from neurosep.files.results.reports import Report
from neurosep.pipelines import WINDOWS, assessment, warn
from neurosep.pipelines.assessment import TrialScore
from neurosep.pipelines.decoder import Decoder
from neurosep.pipelines.switches import find_switches, time_to_follow
from neurosep.pipelines.trial_decoding import decode_trials
from neurosep.pipelines.trials import HeldTrials, Store, Trial
from neurosep.progress import Track, untracked
from neurosep.study import statistics
from neurosep.study.labels import grouped, listener_column, with_carried
from neurosep.study.units import sharing_recordings
from neurosep.wording import counted

DECISION_COLUMNS = ["trial", "window", "start", "r_attended", "r_ignored", "correct"]


@dataclass(frozen=True)
class DecoderScores:
    """DecoderScores holds the findings and the tables that `neurosep.test` returns.

    The properties `correlation`, `chance` and `accuracy` give the main findings.

    Attributes
    ----------
    report : dict
        All the findings, as the command writes them to report.json.
    trials : list of dict
        The rows of the command's trials.csv. There is one row for each trial and each length of
        window. Pass the list to ``pandas.DataFrame`` to get a table.
    decisions : list of dict
        The rows of the command's decisions.csv, with one row for each decision window. The keys are
        "trial", "window" (the length in seconds), "start" (in seconds), "r_attended", "r_ignored"
        and "correct".
    """

    report: Report
    trials: list[Report]
    decisions: list[Report]

    @property
    def correlation(self) -> float:
        """Return the mean correlation between the decoded and the attended sound's features."""
        return float(self.report["correlation"])

    @property
    def chance(self) -> float:
        """Return the chance level of `correlation`, under which luck stays 95% of the time."""
        return float(self.report["correlation_chance"])

    @property
    def accuracy(self) -> dict[float, float | None]:
        """Return a dictionary from each window length, in seconds, to the share of right decisions.

        The share is None for a window that is too long for every trial.
        """
        return {each["window"]: each["accuracy"] for each in self.report["accuracy"]}


def test(
    decoder: Decoder | None,
    eeg: Any,
    stimuli: Any,
    rate: float | None = None,
    *,
    ignored: Any = None,
    audio_rate: int | None = None,
    windows: Sequence[float] = WINDOWS,
) -> DecoderScores:
    """Score how well a decoder follows the attended sound, and how often it picks that sound.

    The trials take the same form as in `Decoder.train`. The command ``neurosep test`` runs the same
    code.

    Parameters
    ----------
    decoder : Decoder or None
        The decoder to score, from `Decoder.train` or `Decoder.load`. To score a decoder of your
        own, give None here and give its outputs as `eeg`.
    eeg : list of array-like, Raw or Epochs; or a single Raw or Epochs
        The EEG of the trials. Each array, each Raw and each epoch is one trial, which must start
        with its sound and last as long. If `decoder` is None, this is a list with your own
        decoder's output for each trial.
    stimuli : list of path-like or array-like
        The attended sound of each trial. A sound is the path of an audio file, an array of audio
        (see `audio_rate`), or an array of features that is sampled at the rate of the EEG.
    rate : float, default=None
        The sampling rate of the EEG, or of your own decoder's outputs, in Hz. MNE objects carry
        their own rate.
    ignored : list, default=None
        The ignored sound of each trial, in the same form as `stimuli`. An entry may be a tuple of
        several sounds, or None. In a trial with no ignored sound, the decoder must tell the
        attended sound from a copy of that sound which is shifted by half the trial.
    audio_rate : int, default=None
        The sampling rate of the arrays in `stimuli` and `ignored`, in Hz, if they hold audio. If
        None, the arrays are taken to hold features.
    windows : list of float, default=(1, 5, 10, 30)
        The lengths of the decision windows, in seconds. The decoder picks one sound in each window.
        Each length must be at least 0.1 s.

    Returns
    -------
    scores : DecoderScores
        The correlation, its chance level, the accuracy for each length of window, and the tables of
        trials and decisions.

    Raises
    ------
    ValueError
        If a trial is unusable, or does not suit the decoder.

    Warns
    -----
    UserWarning
        If the decoder does no better than chance, if it was trained on some of these trials, or if
        a window is too long for a trial.
    """
    if not isinstance(decoder, Decoder | None):
        raise InputError(
            "The decoder must be a Decoder or None. Make one with Decoder.train or Decoder.load."
        )
    assessment.check_windows(windows)
    held = HeldTrials(eeg, stimuli, ignored, rate, audio_rate)
    trials = [trial._replace(is_side=decoder is None) for trial in held.trials]
    scores = score(trials, held, [decoder.saved if decoder else None] * len(trials), windows)
    warn(scores.report["warnings"])
    return scores


# Without this line, pytest would collect the function as a test wherever it is imported.
test.__test__ = False  # type: ignore[attr-defined]


def score(
    rows: Sequence[Trial],
    store: Store,
    decoders: Sequence[SavedDecoder | None],
    windows: Sequence[float],
    track: Track = untracked,
) -> DecoderScores:
    """Score each trial with the decoder at the same position in `decoders`.

    A decoder is None for a trial that holds side information, which is already decoded.
    """
    with threadpool_limits(1):
        heard, decoded, seen, findings = decode_trials(rows, store, decoders, track)
        scored, repeats = assessment.score_trials(heard, decoded, windows)
    honest = [trial for trial in scored if seen[trial.row.name] is not Seen.LEARNT] or scored
    cross_validated = Seen.HELD_OUT in seen.values()
    correlation, chance = assessment.against_chance(honest, cross_validated)
    findings["trials"] = len(heard)
    for key in ("trained_on", "held_out"):
        findings[key] = sum(each.findings()[key] for each in seen.values())
    findings["mismatched"] = sum(not trial.row.ignored for trial in heard)
    findings |= {"correlation": correlation, "correlation_chance": chance}
    switches = find_switches(heard, decoded)
    findings["switches"] = len(switches)
    findings["accuracy"] = [
        _accuracy(honest, seconds) | time_to_follow(switches, seconds)
        for seconds in dict.fromkeys(windows)
    ]
    findings["mesd"] = _mesd(findings["accuracy"], honest)
    findings["warnings"] += [
        *repeats,
        *assessment.chance_warnings(correlation, chance),
        *assessment.window_warnings(scored, windows),
        *_about_training(seen),
    ]
    return DecoderScores(findings, list(_trial_table(scored, seen)), list(_decisions(scored)))


def _about_training(seen: dict[str, Seen]) -> Iterator[str]:
    outcomes = {
        Seen.HELD_OUT: (
            "That EEG was decoded with weights from the cross-validation, which never saw it."
        ),
        Seen.LEARNT: (
            "The scores for that EEG are too good to be true. Train the decoder again, or test it "
            "on other trials."
        ),
    }
    for kind, outcome in outcomes.items():
        if names := [name for name, own in seen.items() if own is kind]:
            yield (
                f"The decoder was trained on {len(names)} of {counted(len(seen), 'trial')}, "
                f"such as {names[0]}. {outcome}"
            )


def _mesd(accuracies: list[Report], trials: list[TrialScore]) -> float | None:
    """Return the minimal expected switch duration (MESD) in seconds, or None if it is undefined.

    The MESD is defined only for a choice between two sounds.
    """
    if any(len(trial.row.ignored) != 1 for trial in trials):
        return None
    scored = [each for each in accuracies if each["decisions"]]
    return minimal_switch_duration([x["window"] for x in scored], [x["accuracy"] for x in scored])


def _accuracy(scored: list[TrialScore], seconds: float) -> Report:
    trials = [trial for trial in scored if trial.count(seconds)]
    if not trials:
        return {
            "window": seconds,
            "accuracy": None,
            "chance": None,
            "interval": None,
            "decisions": 0,
        }
    units = [[trial] for trial in trials]
    if column := listener_column(trials[0].row.carried):
        labels = [trial.row.carried[column] for trial in trials]
        merged = sharing_recordings(labels, [trial.signature for trial in trials])
        listeners = grouped(trials, lambda trial: merged[trial.row.carried[column]])
        units = list(listeners.values()) if len(listeners) > 1 else units
    correct = np.array([sum(t.decisions[seconds].correct.sum() for t in unit) for unit in units])
    counts = np.array([sum(trial.count(seconds) for trial in unit) for unit in units])
    decisions = int(counts.sum())
    guessing = sum(trial.guessing * trial.count(seconds) for trial in trials) / decisions
    return {
        "window": seconds,
        "accuracy": float(correct.sum() / decisions),
        "chance": statistics.chance_level(decisions, guessing),
        "interval": list(statistics.accuracy_interval(correct, counts)),
        "decisions": decisions,
    }


def _trial_table(scored: list[TrialScore], seen: dict[str, Seen]) -> Iterator[Report]:
    for trial in scored:
        trained_on, held_out = map(int, seen[trial.row.name].findings().values())
        own = {
            "trained_on": trained_on,
            "decoder": str(trial.row.decoder or ""),
            "held_out": held_out,
        }
        yield from trial.table_rows(own)


def _decisions(scored: list[TrialScore]) -> Iterator[Report]:
    for trial in scored:
        for seconds, decisions in trial.decisions.items():
            for number, values in enumerate(np.transpose(decisions).tolist()):
                start = float(trial.frames[number * round(seconds * RATE)] / RATE)
                cells = [trial.row.name, seconds, start, *values]
                yield with_carried(
                    dict(zip(DECISION_COLUMNS, cells, strict=True)), trial.row.carried
                )
