"""`test`: scoring trained decoders on other trials."""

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

DECISION_COLUMNS = ["trial", "window", "start", "r_attended", "r_ignored", "correct"]


@dataclass(frozen=True)
class DecoderScores:
    report: Report  # the findings of report.json
    trials: list[Report]  # the rows of trials.csv
    decisions: list[Report]  # the rows of decisions.csv

    @property
    def correlation(self) -> float:
        return float(self.report["correlation"])

    @property
    def chance(self) -> float:
        """The correlation that luck stays under 19 times in 20."""
        return float(self.report["correlation_chance"])

    @property
    def accuracy(self) -> dict[float, float | None]:
        """The share of right decisions, by the window's length in seconds."""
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
    """Score a decoder on trials: its correlation, and how often it picks the attended sound.

    Parameters
    ----------
    decoder : from `Decoder.train` or `Decoder.load`. With None, `eeg` is a list of your own
        decoder's outputs, at `rate`.
    eeg, stimuli, rate, audio_rate : the trials, as `Decoder.train` takes them
    ignored : likewise; without it, the rival is the same stimulus half a trial later
    windows : the seconds for each decision
    """
    if not isinstance(decoder, Decoder | None):
        raise InputError("decoder must come from Decoder.train or Decoder.load")
    assessment.check_windows(windows)
    held = HeldTrials(eeg, stimuli, ignored, rate, audio_rate)
    trials = [trial._replace(is_side=decoder is None) for trial in held.trials]
    scores = score(trials, held, [decoder.saved if decoder else None] * len(trials), windows)
    warn(scores.report["warnings"])
    return scores


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it where it is imported


def score(
    rows: Sequence[Trial],
    store: Store,
    decoders: Sequence[SavedDecoder | None],
    windows: Sequence[float],
    track: Track = untracked,
) -> DecoderScores:
    """Score each trial with its own one of the `decoders`, which is None if the trial is a side."""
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
        Seen.HELD_OUT: "those were decoded by its cross-validation's weights, which never saw them",
        Seen.LEARNT: "their scores are too good to be true; train it again, or test on others",
    }
    for kind, outcome in outcomes.items():
        if names := [name for name, own in seen.items() if own is kind]:
            yield (
                f"the decoder was trained on {len(names)} of these {len(seen)} trial(s), such as "
                f"{names[0]}, so {outcome}"
            )


def _mesd(accuracies: list[Report], trials: list[TrialScore]) -> float | None:
    """It is defined for a choice between two."""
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
