"""`test`: score saved decoders on other trials."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep.decoding.preprocessing import RATE, resampled
from neurosep.files.recordings.prepared import read_for_decoder
from neurosep.files.results.decoders import SavedDecoder, load_decoder
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.reports import Report
from neurosep.files.tables.writing import write_records
from neurosep.jobs import assessment
from neurosep.jobs.assessment import TrialScore
from neurosep.jobs.common import Outcome, Stopwatch, Track, with_carried
from neurosep.jobs.production import produce
from neurosep.jobs.stimuli import Stimuli, as_targets
from neurosep.jobs.trials import Recipes, TrialRow
from neurosep.study import statistics
from neurosep.study.labels import grouped, listener_column
from neurosep.threads import default_threads, in_order

_DECISION_COLUMNS = ["trial", "window", "start", "r_attended", "r_ignored", "correct"]


def test(
    manifest: Path,
    rows: Sequence[TrialRow],
    windows: Sequence[float],
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    watch = Stopwatch()

    def work(folder: ResultFolder) -> Report:
        folder.claim(["trials.csv", "decisions.csv"], overwrite)
        with threadpool_limits(1):
            scored, seen, findings = _score(rows, windows, track)
        correlation, chance = assessment.against_chance(scored)
        findings |= {"trials": len(rows), "trained_on": len(seen)}
        findings["mismatched"] = sum(not row.ignored for row in rows)
        findings |= {"correlation": correlation, "correlation_chance": chance}
        findings["accuracy"] = [_accuracy(scored, seconds) for seconds in dict.fromkeys(windows)]
        findings["warnings"] += assessment.chance_warnings(correlation, chance)
        findings["warnings"] += assessment.window_warnings(scored, windows)
        if seen:
            findings["warnings"].append(
                f"the decoder was trained on {len(seen)} of these {len(rows)} trial(s), such as "
                f"{seen[0]}, so the scores are too good to be true; test on other trials"
            )
        write_records(folder.staged("trials.csv"), list(_trial_table(scored, set(seen))), [])
        write_records(folder.staged("decisions.csv"), list(_decisions(scored)), _DECISION_COLUMNS)
        watch.lap("test")
        return findings

    return produce(output, Recipes("test", manifest, {"windows": windows}).of(rows), work, watch)


def _score(
    rows: Sequence[TrialRow], windows: Sequence[float], track: Track
) -> tuple[list[TrialScore], list[str], Report]:
    """Each trial's score, the names of those that were trained on, and findings on the way."""
    threads = default_threads()
    load_once = cache(load_decoder)
    decoders = {row.name: load_once(row.decoder) for row in rows}
    may_compress = all(map(_may_have_compressed, decoders.values()))
    stimuli = {}
    for spectral in {decoder.dictionary is not None for decoder in decoders.values()}:
        alike = [row for row in rows if (decoders[row.name].dictionary is not None) == spectral]
        stimuli[spectral] = Stimuli(alike, spectral, threads, may_compress)

    def score(row: TrialRow) -> tuple[TrialScore, list[str], bool]:
        decoder = decoders[row.name]
        features = stimuli[decoder.dictionary is not None].features(row, decoder.dictionary)
        seconds = features[0].shape[1] / RATE
        eeg, warnings, was_seen = read_for_decoder(row.eeg, row.excerpt, decoder, seconds)
        decoded = resampled(decoder.model.decode(eeg), decoder.model.rate)
        target, *ignored = as_targets(row, features, decoded.shape)
        return assessment.score_trial(row, decoded, target, ignored, windows), warnings, was_seen

    scored = []
    seen = []
    warnings = [warning for each in stimuli.values() for warning in each.warnings]
    for trial, own, was_seen in track(in_order(score, rows, threads), "testing", len(rows)):
        scored.append(trial)
        warnings += own
        if was_seen:
            seen.append(trial.row.name)
    compressed = stimuli[min(stimuli)].compressed
    return scored, seen, {"stimulus_compressed": compressed, "warnings": [*dict.fromkeys(warnings)]}


def _may_have_compressed(decoder: SavedDecoder) -> bool:
    left_as_given = decoder.report.get("stimulus_compressed") is False
    return decoder.model.preprocessing is not None and not left_as_given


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
        listeners = grouped(trials, lambda trial: trial.row.carried[column])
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


def _trial_table(scored: list[TrialScore], seen: set[str]) -> Iterator[Report]:
    for trial in scored:
        own = {"trained_on": int(trial.row.name in seen), "decoder": str(trial.row.decoder)}
        yield from trial.table_rows(own)


def _decisions(scored: list[TrialScore]) -> Iterator[Report]:
    for trial in scored:
        for seconds, decisions in trial.decisions.items():
            for number, values in enumerate(np.transpose(decisions).tolist()):
                start = number * round(seconds * RATE) / RATE
                cells = [trial.row.name, seconds, start, *values]
                yield with_carried(
                    dict(zip(_DECISION_COLUMNS, cells, strict=True)), trial.row.carried
                )
