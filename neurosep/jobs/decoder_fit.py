"""Training one decoder on rows of a manifest, and scoring it on what it did not see."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.decoding.fingerprints import fingerprints
from neurosep.decoding.latency import common_offset
from neurosep.decoding.preprocessing import BANDS, RATE, Band, Preprocessing
from neurosep.decoding.response import measure
from neurosep.decoding.training import LAGS_MS, RIDGES, Training, Trial, train
from neurosep.dsp.spectrogram import Dictionary
from neurosep.errors import InputError
from neurosep.files.inputs import about
from neurosep.files.recordings.prepared import cleaned
from neurosep.files.recordings.reading import read_recording
from neurosep.files.results.decoders import SavedDecoder
from neurosep.files.results.reports import Report
from neurosep.files.spool import Spool
from neurosep.jobs import assessment
from neurosep.jobs.assessment import TrialScore
from neurosep.jobs.common import WINDOWS, Track
from neurosep.jobs.stimuli import Stimuli, as_targets
from neurosep.jobs.trials import TrialRow
from neurosep.study.labels import grouped, label_key


@dataclass(frozen=True)
class TrainSettings:
    feature: str = "envelope"
    components: int = 16
    lags: tuple[float, float] = LAGS_MS
    band: Band | None = None
    ridge: tuple[float, ...] = RIDGES
    rereference: str = "average"
    windows: tuple[float, ...] = WINDOWS
    seed: int = 0
    plot: bool = False
    held_out: str | None = None
    leave_out: str | None = None
    by: str | None = None


class Fitted(NamedTuple):
    decoder: SavedDecoder  # its report holds the findings
    training: Training
    attention: list[Report]  # the rows of the attention table
    # Each scored trial's name and (rows, frames) side, from weights that saw nothing of it.
    sides: Callable[[], Iterable[tuple[str, Floats]]]


def fit(
    rows: Sequence[TrialRow],
    newcomer: Sequence[TrialRow],
    stimuli: Stimuli,
    settings: TrainSettings,
    threads: int,
    track: Track,
) -> Fitted:
    """Train on `rows`. Score on the `newcomer`'s trials or, with none, by cross-validation."""
    dictionary = None
    if settings.feature == "activations":
        dictionary = stimuli.learn_dictionary(rows, settings.components, settings.seed)
    reader = _TrialReader(stimuli, dictionary)
    trials = Spool(map(reader.read, track(rows, "reading", len(rows))))
    seen = np.unique(np.concatenate(reader.fingerprints))

    bands = [settings.band] if settings.band else BANDS
    choices = [Preprocessing(band, settings.rereference == "average") for band in bands]
    tried = track(choices, "training", len(choices))
    groups = _group_numbers(rows, settings.leave_out)
    training = train(trials, RATE, settings.lags, tried, settings.ridge, groups, threads)

    if newcomer:
        rows = newcomer
        trials = Spool(map(reader.read, newcomer))
        decoded: Iterable[Floats] = Spool(training.model.decode(trial.eeg) for trial in trials)
        held_out: Callable[[], Iterator[tuple[int, Floats]]] = partial(enumerate, decoded)
    else:
        decoded = Spool(training.cross_validated(trials))
        held_out = partial(training.held_out, trials, threads)
    scored = [
        assessment.score_trial(row, side, trial.target, trial.ignored, settings.windows)
        for row, trial, side in zip(rows, trials, decoded, strict=True)
    ]
    heard = ((side, x.target, x.ignored) for side, x in zip(decoded, trials, strict=True))
    response = measure(heard, RATE)
    offset = common_offset((choices[0].apply(trial.eeg), trial.target) for trial in trials)
    findings: Report = {"trials": len(reader.fingerprints) - len(newcomer), "eeg_offset": offset}
    findings |= _findings(training, scored, settings) | {"stimulus_compressed": stimuli.compressed}
    findings |= {"channels_used": reader.channels, "channels_left_out": list(reader.left_out)}
    findings["warnings"] = [
        *dict.fromkeys(reader.warnings),
        *_offset_warnings(offset),
        *findings["warnings"],
    ]
    model, pattern = training.model, training.pattern
    return Fitted(
        SavedDecoder(model, reader.channels, seen, dictionary, findings, pattern, response),
        training,
        [cells for trial in scored if trial.row.ignored for cells in trial.table_rows({})],
        lambda: ((rows[index].name, side) for index, side in held_out()),
    )


class _TrialReader:
    """Holds the trials to the first one's channels, and gathers what the decoder file records."""

    def __init__(self, stimuli: Stimuli, dictionary: Dictionary | None) -> None:
        self.channels: list[str] | None = None
        self.left_out: Sequence[str] = ()
        self.fingerprints: list[Ints] = []
        self.warnings = list(stimuli.warnings)
        self._stimuli = stimuli
        self._dictionary = dictionary
        self._channel_count = 0
        self._target_rows = 0

    def read(self, row: TrialRow) -> Trial:
        features = self._stimuli.features(row, self._dictionary)
        seconds = features[0].shape[1] / RATE
        recording = read_recording(row.eeg, row.excerpt, seconds, self.channels)
        if not self._channel_count:
            self.channels = recording.names
            self.left_out = recording.left_out
            self._channel_count = len(recording.data)
            self._target_rows = len(features[0])
        with about(row.eeg):
            if len(recording.data) != self._channel_count:
                raise InputError(
                    f"has {len(recording.data)} channels, but the first trial has "
                    f"{self._channel_count}"
                )
            eeg, warnings = cleaned(recording)
        self.warnings += [f"{row.eeg}: {warning}" for warning in warnings]
        self.fingerprints.append(fingerprints(recording.data))
        target, *ignored = as_targets(row, features, (self._target_rows, eeg.data.shape[1]))
        return Trial(eeg, target, ignored)


def _group_numbers(rows: Sequence[TrialRow], column: str | None) -> list[int] | None:
    if column is None:
        return None
    keys = [label_key(row.labels[column]) for row in rows]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    if len(numbers) < 2:
        raise InputError(f"--leave-out needs trials of two or more values of {column} to train on")
    return [numbers[key] for key in keys]


def _findings(training: Training, scored: list[TrialScore], settings: TrainSettings) -> Report:
    model = training.model
    correlation, chance = assessment.against_chance(scored)
    warnings = assessment.chance_warnings(correlation, chance)
    with_rivals = [trial for trial in scored if trial.row.ignored]
    if with_rivals:
        warnings += assessment.window_warnings(with_rivals, settings.windows)
    findings = {
        "channels": model.weights.shape[1],
        "correlation": correlation,
        "chance": chance,
        "held_out_by": settings.leave_out or ("time" if training.plan.by_time else "stimulus"),
        "ridge": model.ridge,
        "band": model.preprocessing and list(model.preprocessing.band),
        "attention": _pooled_attention(with_rivals, settings.windows),
        "warnings": warnings,
    }
    if column := settings.leave_out:
        groups = grouped(scored, lambda trial: trial.row.labels[column])
        findings["groups"] = [_group_score(label, trials) for label, trials in groups.items()]
        findings["shared_stimuli"] = training.plan.shared_stimuli
        if training.plan.shared_stimuli:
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
    correlation, chance = assessment.against_chance(trials)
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
