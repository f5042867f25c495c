"""`train`: fitting one decoder to trials, and scoring it on what it did not see."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import Floats, Ints
from neurosep.decoders.interface import Method, Search
from neurosep.decoders.model import Model, cross_validated, held_out
from neurosep.decoding.folds import FoldPlan, guard_frames, plan_folds
from neurosep.decoding.latency import common_offset
from neurosep.decoding.memory import Memory, fingerprints
from neurosep.decoding.model import Listening, TrainingSet
from neurosep.decoding.preprocessing import BANDS, RATE, Preprocessing, resampled
from neurosep.decoding.response import measure
from neurosep.errors import InputError, Parameter
from neurosep.features import FEATURES
from neurosep.files.results.decoders import SavedDecoder
from neurosep.files.results.reports import Report
from neurosep.files.spool import Spool
from neurosep.pipelines import WINDOWS, assessment
from neurosep.pipelines.assessment import TrialScore
from neurosep.pipelines.stimuli import Stimuli
from neurosep.pipelines.trial_reading import Heard, TrialReader, find_overlaps, require_some
from neurosep.pipelines.trials import Store, Trial
from neurosep.progress import Track, untracked
from neurosep.study.labels import grouped, label_key

_LEAST_SECONDS = 20  # Five folds of less would be mostly their guards.


@dataclass(frozen=True)
class TrainSettings:
    method: Method
    feature: str = next(iter(FEATURES))
    components: int = 16
    windows: tuple[float, ...] = WINDOWS
    leave_out: str | None = None


class Training(NamedTuple):
    decoder: SavedDecoder  # its report holds the findings
    search: Search | None
    attention: list[Report]  # the rows of the attention table
    # Each scored trial's name and (rows, frames) side, from a fit that saw nothing of it.
    sides: Callable[[], Iterable[tuple[str, Floats]]]
    all_marked: set[str]  # the trials that have none


class _Read(NamedTuple):
    trials: Sequence[Listening]
    heard: Sequence[Heard]
    fingerprints: Ints


def read_stimuli(
    rows: Sequence[Trial], store: Store, settings: TrainSettings, threads: int
) -> Stimuli:
    """Read what was heard. Decoders for several listeners can share the result."""
    if settings.feature not in FEATURES:
        raise InputError(Parameter("feature"), f" is {' or '.join(FEATURES)}")
    is_raw = settings.method.takes_raw_eeg
    rate = store.eeg_rate(rows[0]) if is_raw else RATE
    return Stimuli(rows, store, settings.feature, threads, rate=rate, as_given=is_raw)


def train(
    rows: Sequence[Trial],
    stimuli: Stimuli,
    settings: TrainSettings,
    threads: int,
    track: Track = untracked,
    newcomer: Sequence[Trial] = (),
) -> Training:
    """Train on `rows`. Score on the `newcomer`'s trials or, with none, by cross-validation."""
    method, rate = settings.method, stimuli.rate
    dictionary = stimuli.learn(rows, settings.components, method.seed)
    reader = TrialReader(stimuli, dictionary, method.takes_raw_eeg)
    trials, heard, hashes = _read(track(rows, "reading", len(rows)), reader)
    assert reader.shape
    identities = [trial.identity for trial in heard]
    overlaps = find_overlaps(identities, rate)

    lags = method.lag_frames(rate)
    limits.check("decoder weights (channels × lags)", reader.shape[0] * len(lags))
    if (seconds := sum(trial.good.sum() for trial in heard) / rate) < _LEAST_SECONDS:
        raise InputError(
            f"{seconds:.1f} s of EEG is too little to train on; give at least {_LEAST_SECONDS} s"
        )
    groups = _group_numbers([trial.row for trial in heard], settings.leave_out)
    targets = ((trial.sounds.target, trial.good) for trial in heard)
    plan = plan_folds(targets, guard_frames(lags, rate), groups, overlaps)
    data = TrainingSet(trials, plan, rate, threads, track)
    trained = method.train(data)
    model = Model(trained.method, trained.arrays, trained.fold_arrays, *reader.shape, rate)
    memory = Memory(hashes)
    if not method.takes_raw_eeg:
        sketches = [identity.sketch for identity in identities]
        memory = Memory(hashes, sketches, list(map(plan.folds_of, range(len(trials)))))

    if newcomer:
        trials, heard, _ = _read(newcomer, reader)
        overlaps = find_overlaps([trial.identity for trial in heard], rate)
        whole: Iterable[Floats] = Spool(
            model.decode(trial.eeg, memory.folds_in(own.identity.sketch, len(lags)))
            for trial, own in zip(trials, heard, strict=True)
        )
        sides: Callable[[], Iterable[tuple[int, Floats]]] = partial(enumerate, whole)
    else:
        whole, sides = cross_validated(model, data), partial(held_out, model, data)
    decoded = Spool(side[: model.estimated] for side in whole)
    scored, repeats = assessment.score_trials(heard, decoded, settings.windows, overlaps, rate)
    offset = common_offset(
        (Preprocessing(BANDS[0]).apply(eeg.slowed(rate)), resampled(target, rate))
        for eeg, target in trials
    )
    findings: Report = {"trials": len(identities), "channels": model.channels, "eeg_offset": offset}
    findings |= {"model": model.method.summary(), **trained.findings}
    findings |= _findings(plan, scored, settings) | {"stimulus_compressed": stimuli.compressed}
    findings |= {"channels_used": reader.channels, "channels_left_out": list(reader.left_out)}
    findings["warnings"] = [
        *dict.fromkeys([*stimuli.warnings, *reader.warnings]),
        *repeats,
        *_offset_warnings(offset),
        *findings["warnings"],
    ]
    response = measure(map(_unmarked, decoded, heard), rate)._replace(matched=method.matched)
    learnt = memory, dictionary, findings, trained.pattern, response, settings.feature
    return Training(
        SavedDecoder(model, reader.channels, *learnt),
        trained.search,
        [cells for trial in scored if trial.row.ignored for cells in trial.table_rows({})],
        lambda: ((heard[index].row.name, side) for index, side in sides()),
        {row.name for row in newcomer or rows} - {trial.row.name for trial in heard},
    )


def _read(rows: Iterable[Trial], reader: TrialReader) -> _Read:
    trials, heard, hashes = Spool[Listening](), Spool[Heard](), []
    for recording, eeg, own in filter(None, map(reader.read, rows)):
        trials.append(Listening(eeg, own.sounds.target))
        heard.append(own)
        hashes.append(fingerprints(recording.data))
    require_some(trials)
    return _Read(trials, heard, np.unique(np.concatenate(hashes)))


def _unmarked(side: Floats, trial: Heard) -> tuple[Floats, Floats, list[Floats]]:
    """Return the good frames of what was decoded, of the target, and of each ignored sound."""
    good, sounds = trial.good, trial.sounds
    return side[:, good], sounds.target[:, good], [sound[:, good] for sound in sounds.ignored]


def _group_numbers(rows: Sequence[Trial], column: str | None) -> list[int] | None:
    if column is None:
        return None
    keys = [label_key(row.labels[column]) for row in rows]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    if len(numbers) < 2:
        raise InputError(
            Parameter("leave_out"), f" needs trials of two or more values of {column} to train on"
        )
    return [numbers[key] for key in keys]


def _findings(plan: FoldPlan, scored: list[TrialScore], settings: TrainSettings) -> Report:
    correlation, chance = assessment.against_chance(scored, cross_validated=True)
    warnings = assessment.chance_warnings(correlation, chance)
    with_rivals = [trial for trial in scored if trial.row.ignored]
    if with_rivals:
        warnings += assessment.window_warnings(with_rivals, settings.windows)
    findings = {
        "correlation": correlation,
        "chance": chance,
        "held_out_by": settings.leave_out or ("time" if plan.by_time else "stimulus"),
        "attention": _pooled_attention(with_rivals, settings.windows),
        "warnings": warnings,
    }
    if column := settings.leave_out:
        groups = grouped(scored, lambda trial: trial.row.labels[column])
        findings["groups"] = [_group_score(label, trials) for label, trials in groups.items()]
        findings["shared_stimuli"] = plan.shared_stimuli
        if plan.shared_stimuli:
            warnings.append(
                f"a held-out {column} heard the same stimulus as those trained on, so the score "
                f"is for a new {column}, and may be too good for a new stimulus"
            )
    return findings


def _offset_warnings(offset: float) -> list[str]:
    if not offset:
        return []
    return [
        f"the EEG responds about {abs(offset):.1f} s too {'late' if offset > 0 else 'early'} in "
        f"these trials; add {offset:.1f} to each one's onset, and train again"
    ]


def _group_score(label: str, trials: list[TrialScore]) -> Report:
    # One group is one fold, which no other fold's score is added to.
    correlation, chance = assessment.against_chance(trials, cross_validated=False)
    return {"label": label, "trials": len(trials), "correlation": correlation, "chance": chance}


def _pooled_attention(trials: list[TrialScore], windows: Sequence[float]) -> list[Report]:
    pooled = []
    for seconds in sorted(set(windows)):
        correct = np.concatenate([[], *(trial.decisions[seconds].correct for trial in trials)])
        if len(correct):
            pooled.append(
                {"window": seconds, "decisions": len(correct), "accuracy": correct.mean()}
            )
    return pooled
