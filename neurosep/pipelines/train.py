"""Fit one decoder to a set of trials, and score it on data that it was not fitted to."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from neurosep import limits
from neurosep.arrays import Floats, Ints
from neurosep.attention.matched import measured_strength
from neurosep.decoders.interface import Method, Search
from neurosep.decoders.model import Model, cross_validated, held_out
from neurosep.decoding.folds import FoldPlan, guard_frames, plan_folds
from neurosep.decoding.latency import common_offset
from neurosep.decoding.memory import Memory, Seen, fingerprints
from neurosep.decoding.model import Listening, TrainingSet
from neurosep.decoding.preprocessing import BANDS, RATE, Preprocessing, resampled
from neurosep.decoding.response import Response, measure
from neurosep.decoding.sign_hashes import Match
from neurosep.errors import InputError, Parameter
from neurosep.files.inputs import about
from neurosep.files.recordings.reading import Recording
from neurosep.files.results.decoders import SavedDecoder
from neurosep.files.results.reports import Report
from neurosep.files.spool import Spool
from neurosep.pipelines import assessment
from neurosep.pipelines.assessment import TrialScore
from neurosep.pipelines.decode import require_fit
from neurosep.pipelines.learning_curve import learning_curve
from neurosep.pipelines.stimuli import Stimuli
from neurosep.pipelines.train_settings import TrainSettings
from neurosep.pipelines.trial_reading import Heard, TrialReader, find_overlaps, require_some
from neurosep.pipelines.trials import Store, Trial
from neurosep.progress import Track, untracked
from neurosep.study.labels import grouped, label_key
from neurosep.wording import counted

_LEAST_SECONDS = 20  # With less EEG, the margins between five folds would take up most of it.


class Training(NamedTuple):
    """Training holds a trained decoder, and the tables and held-out output from its training."""

    decoder: SavedDecoder  # its report holds the findings
    search: Search | None
    attention: list[Report]  # the rows of the attention table
    # This yields each scored trial's name and its (rows, frames) side information, which is decoded
    # by a fit that saw nothing of that trial.
    sides: Callable[[], Iterable[tuple[str, Floats]]]
    all_marked: set[str]  # the names of the trials that were left out, as all their EEG is bad


class _Read(NamedTuple):
    trials: Sequence[Listening]
    heard: Sequence[Heard]
    fingerprints: Ints


def read_stimuli(
    rows: Sequence[Trial], store: Store, settings: TrainSettings, threads: int
) -> Stimuli:
    """Read and analyse the trials' sounds, which several listeners' decoders can then share."""
    is_raw = settings.method.takes_raw_eeg
    rate = store.eeg_rate(rows[0]) if is_raw else RATE
    return Stimuli(rows, store, settings.features, threads, rate=rate, as_given=is_raw)


def train(
    rows: Sequence[Trial],
    stimuli: Stimuli,
    settings: TrainSettings,
    threads: int,
    track: Track = untracked,
    newcomer: Sequence[Trial] = (),
    earlier: SavedDecoder | None = None,
) -> Training:
    """Train a decoder on the trials in `rows`, starting from the `earlier` decoder if there is one.

    The decoder is scored on the trials in `newcomer`, which are not trained on. If there are none,
    it is scored by cross-validation.
    """
    method, rate = settings.method, stimuli.rate
    dictionary = stimuli.learn(rows, settings.components, method.seed)
    channels = earlier.channels if earlier else None
    reader = TrialReader(
        stimuli, settings.matched_features, dictionary, method.takes_raw_eeg, channels
    )
    trials, heard, hashes = _read(track(rows, "reading", len(rows)), reader, earlier)
    assert reader.shape
    overlaps = find_overlaps([trial.identity for trial in heard], rate)
    plan = _plan(heard, overlaps, reader.shape[0], settings, rate)
    start = earlier.model.arrays if earlier else None
    data = TrainingSet(trials, plan, rate, threads, track, len(reader.row_names), start)
    trained = method.train(data)
    fitted = trained.method, trained.arrays, trained.fold_arrays
    model = Model(*fitted, *reader.shape, rate, reader.row_names)
    memory = _memory(hashes, heard, plan, method, earlier)
    findings: Report = {"trials": len(heard), "channels": model.channels}

    def score(decoded: Iterable[Floats]) -> tuple[list[TrialScore], list[str]]:
        """Score the decoded signals against the trials, and return the scores and any warnings."""
        return assessment.score_trials(heard, decoded, settings.windows, overlaps, rate)

    if settings.curve:
        points = learning_curve(method, model, data, lambda x: score(x)[0], settings.windows)
        findings["curve"] = list(points)
    if newcomer:
        trials, heard, _ = _read(newcomer, reader, earlier)
        overlaps = find_overlaps([trial.identity for trial in heard], rate)
        decoded = Spool(
            model.decode(trial.eeg, memory.folds_in(own.identity.sign_hash, len(model.lags)))
            for trial, own in zip(trials, heard, strict=True)
        )
        sides: Callable[[], Iterable[tuple[int, Floats]]] = partial(enumerate, decoded)
    else:
        decoded, sides = Spool(cross_validated(model, data)), partial(held_out, model, data)
    scored, repeats = score(decoded)
    offset = common_offset(
        (Preprocessing(BANDS[0]).apply(eeg.slowed(rate)), resampled(x[: model.estimated], rate))
        for eeg, x in trials
    )
    findings |= {"eeg_offset": offset, "model": model.method.summary(), **trained.findings}
    findings |= _findings(plan, scored, settings) | {"stimulus_compressed": stimuli.compressed}
    findings |= {"channels_used": reader.channels, "channels_left_out": list(reader.left_out)}
    findings["warnings"] = [
        *dict.fromkeys([*stimuli.warnings, *reader.warnings]),
        *repeats,
        *_offset_warnings(offset),
        *findings["warnings"],
    ]
    response = _response(model, decoded, heard)
    learnt = memory, dictionary, findings, trained.pattern, response, settings.feature
    return Training(
        SavedDecoder(model, reader.channels, *learnt),
        trained.search,
        [cells for trial in scored if trial.row.ignored for cells in trial.table_rows({})],
        lambda: ((heard[index].row.name, side) for index, side in sides()),
        {row.name for row in newcomer or rows} - {trial.row.name for trial in heard},
    )


def _read(rows: Iterable[Trial], reader: TrialReader, earlier: SavedDecoder | None) -> _Read:
    trials, heard, hashes = Spool[Listening](), Spool[Heard](), []
    for recording, eeg, own in filter(None, map(reader.read, rows)):
        if earlier:
            with about(own.row.eeg):
                _require_adaptable(earlier, recording, own, reader.row_names)
        trials.append(Listening(eeg, np.vstack([own.sounds.target, own.sounds.features[0]])))
        heard.append(own)
        hashes.append(fingerprints(recording.data))
    require_some(trials)
    return _Read(trials, heard, np.unique(np.concatenate(hashes)))


def _require_adaptable(
    earlier: SavedDecoder, recording: Recording, trial: Heard, matched: tuple[str, ...]
) -> None:
    require_fit(earlier, len(recording.data), recording.rate)
    if matched != earlier.model.matched:
        raise InputError(
            f"The stimulus of this trial has {counted(len(trial.sounds.target), 'column')}, but "
            f"the decoder to start from was trained on {earlier.model.estimated}. Give stimuli "
            "with the same columns as in that training."
        )
    if earlier.memory.recall(recording.data, trial.identity.sign_hash, 0)[0] is not Seen.NEVER:
        raise InputError(
            "The decoder to start from was trained on this EEG, so nothing could be held out. "
            "Start from a decoder that was trained on other listeners, or on another session."
        )


def _plan(
    heard: Sequence[Heard],
    overlaps: Sequence[Match],
    channels: int,
    settings: TrainSettings,
    rate: float,
) -> FoldPlan:
    """Check that there is enough to train on, and divide it into folds."""
    lags = settings.method.lag_frames(rate)
    limits.check("decoder weights (channels × lags)", channels * len(lags))
    if (seconds := sum(trial.good.sum() for trial in heard) / rate) < _LEAST_SECONDS:
        raise InputError(
            f"{seconds:.1f} s of EEG is too little to train on. Give at least {_LEAST_SECONDS} s."
        )
    groups = _group_numbers([trial.row for trial in heard], settings.leave_out)
    targets = ((trial.sounds.target, trial.good) for trial in heard)
    return plan_folds(targets, guard_frames(lags, rate), groups, overlaps)


def _memory(
    hashes: Ints,
    heard: Sequence[Heard],
    plan: FoldPlan,
    method: Method,
    earlier: SavedDecoder | None,
) -> Memory:
    """Return the record by which the decoder will recognise the EEG that it was trained on.

    Every fold has learnt from the earlier decoder, so none of that decoder's EEG was held out. Only
    the fingerprints of that EEG are kept.
    """
    if earlier:
        hashes = np.union1d(hashes, earlier.memory.fingerprints)
    if method.takes_raw_eeg:
        return Memory(hashes)
    sign_hashes = [trial.identity.sign_hash for trial in heard]
    return Memory(hashes, sign_hashes, list(map(plan.folds_of, range(len(heard)))))


def _response(model: Model, decoded: Sequence[Floats], heard: Sequence[Heard]) -> Response:
    """Measure how strongly the held-out output follows the sound, for use by `separate`."""
    response = measure(map(_unmarked, decoded, heard), model.rate)
    if not model.matched:
        return response
    seconds = sum(trial.good.sum() for trial in heard) / model.rate
    compared = map(partial(assessment.compared, rate=model.rate), heard, decoded)
    strength = measured_strength(compared, seconds)
    return response._replace(matched=model.matched, matched_strength=strength)


def _unmarked(side: Floats, trial: Heard) -> tuple[Floats, Floats, list[Floats]]:
    """Return the good frames of the decoded signal, of the target, and of each ignored sound."""
    good, sounds = trial.good, trial.sounds
    estimates = side[: len(sounds.target), good]
    return estimates, sounds.target[:, good], [sound[:, good] for sound in sounds.ignored]


def _group_numbers(rows: Sequence[Trial], column: str | None) -> list[int] | None:
    if column is None:
        return None
    keys = [label_key(row.labels[column]) for row in rows]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    if len(numbers) < 2:
        raise InputError(
            f"All the training trials have the same {column}, so ",
            Parameter("leave_out"),
            f" would leave nothing to train on. Give trials with two or more values of {column}.",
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
        "attention": assessment.pooled_accuracy(with_rivals, settings.windows),
        "warnings": warnings,
    }
    if column := settings.leave_out:
        groups = grouped(scored, lambda trial: trial.row.labels[column])
        findings["groups"] = [_group_score(label, trials) for label, trials in groups.items()]
        findings["shared_stimuli"] = plan.shared_stimuli
        if plan.shared_stimuli:
            warnings.append(
                f"A held-out {column} has a stimulus that was also used in training. The score "
                f"therefore holds for a new {column}, but may be too good for a new stimulus."
            )
    return findings


def _offset_warnings(offset: float) -> list[str]:
    if not offset:
        return []
    return [
        f"The trials seem misaligned: the EEG is about {abs(offset):.1f} s too "
        f"{'late' if offset > 0 else 'early'} for the sound. Add {offset:.1f} to each trial's "
        "onset, and train again before you use this decoder."
    ]


def _group_score(label: str, trials: list[TrialScore]) -> Report:
    # A group is a single fold, so its chance level needs no allowance for pooling several folds.
    correlation, chance = assessment.against_chance(trials, cross_validated=False)
    return {"label": label, "trials": len(trials), "correlation": correlation, "chance": chance}
