"""`trf`: each EEG channel's responses to the attended and the ignored sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep.arrays import Floats, standardised
from neurosep.decoding import forward
from neurosep.decoding.folds import check_lags, lag_range
from neurosep.decoding.forward import Regression
from neurosep.decoding.model import Listening
from neurosep.decoding.preprocessing import Band, Eeg, filtered
from neurosep.errors import InputError, Parameter
from neurosep.features import kind_of, listed_features
from neurosep.files.inputs import about
from neurosep.files.results.reports import Report
from neurosep.files.spool import Spool
from neurosep.pipelines import warn
from neurosep.pipelines.stimuli import Stimuli
from neurosep.pipelines.trial_reading import TrialReader, find_overlaps, require_some
from neurosep.pipelines.trials import HeldTrials, Store, Trial
from neurosep.progress import Track, untracked
from neurosep.study.labels import grouped
from neurosep.threads import default_threads, in_order

_MOST_KINDS = 8  # More columns than this are taken for a spectrogram, and share a ridge value.


@dataclass(frozen=True)
class TrfSettings:
    lags: tuple[float, float] = forward.LAGS_MS
    band: Band = forward.BAND
    ridge: tuple[float, ...] = forward.RIDGES
    rereference: str = "none"
    by: str | None = None
    feature: str = "envelope"  # with commas between several


@dataclass(frozen=True)
class Trf:
    """The temporal response functions of one group of trials."""

    # Each feature's (roles, channels, lags): attended, then any ignored; NaN for a bad channel.
    by_feature: dict[str, Floats]
    correlations: Floats  # (channels,), between held-out EEG and its prediction
    channels: list[str]
    lags: Floats  # in milliseconds of EEG after the sound
    report: Report  # the findings of report.json, which cover all the groups

    @property
    def weights(self) -> Floats:
        """The responses to the first feature, which is the envelope unless others were listed."""
        return next(iter(self.by_feature.values()))


class _Group(NamedTuple):
    by_time: bool
    kinds: dict[str, str]  # of each feature, by its name
    channels: list[str]
    trials: int
    is_in_microvolts: bool
    warnings: list[str]


def trf(
    eeg: Any,
    stimuli: Any,
    rate: float | None = None,
    *,
    ignored: Any = None,
    audio_rate: int | None = None,
    lags: tuple[float, float] = forward.LAGS_MS,
    band: Band = forward.BAND,
    ridge: float | Sequence[float] = forward.RIDGES,
    rereference: str = "none",
    feature: str | Sequence[str] = "envelope",
) -> Trf:
    """Fit cross-validated temporal response functions, from the sounds' features to each channel.

    Parameters
    ----------
    eeg, stimuli, rate, ignored, audio_rate : the trials, as `Decoder.train` takes them
    lags : the first and the last, in milliseconds of EEG after the sound
    band : the filter's edges in Hz, with 0 for no high-pass
    ridge : one value, or several to choose among by cross-validation
    rereference : "average" or "none"
    feature : a list of "envelope", "onsets", "mel" and "flux"; an array's columns are features too
    """
    ridges = tuple(np.atleast_1d(ridge).tolist())
    if rereference not in ("average", "none"):
        raise InputError(Parameter("rereference"), f" is average or none, not {rereference!r}")
    if not all(0 <= value < np.inf for value in ridges):
        raise InputError(Parameter("ridge"), " is 0 or more")
    held = HeldTrials(eeg, stimuli, ignored, rate, audio_rate)
    settings = TrfSettings(
        lags, band, ridges, rereference, None, ",".join(listed_features(feature))
    )
    (result,) = fit(held.trials, held, settings).values()
    warn(result.report["warnings"])
    return result


def fit(
    rows: Sequence[Trial],
    store: Store,
    settings: TrfSettings,
    track: Track = untracked,
    table: object = "",
) -> dict[str, Trf]:
    """Return the responses for each label in the column `settings.by`, or for "" if there is none.

    An error begins with the name of the `table`, and with the label.
    """
    by, threads = settings.by, default_threads()
    groups = grouped(rows, lambda row: row.labels[by] if by else "")
    rate = min(forward.RATE, round(store.eeg_rate(rows[0])))
    if not 0 <= settings.band[0] < min(settings.band[1], rate / 2):
        raise InputError(f"the band must be LOW,HIGH with LOW under HIGH and {rate / 2:g} Hz")
    check_lags(settings.lags)
    lags, features = lag_range(settings.lags, rate), listed_features(settings.feature)
    if "activations" in features:
        raise InputError(Parameter("feature", "activations"), " is only for decoders; use mel")

    def read(label: str) -> tuple[Regression, _Group]:
        with about(f"{table}, {by} {label}" if by else table):
            return _read(groups[label], TrialReader(stimuli, features), settings, lags, rate)

    with threadpool_limits(1):
        stimuli = Stimuli(rows, store, features, threads, rate=rate)
        each = track(in_order(read, groups, min(threads, len(groups))), "fitting", len(groups))
        regressions, fitted = Spool[Regression](), {}
        for label, (regression, group) in zip(groups, each, strict=True):
            regressions.append(regression)
            fitted[label] = group
        kinds = group.kinds
        if any(list(other.kinds.values()) != list(kinds.values()) for other in fitted.values()):
            with about(table):
                raise InputError(f"the stimuli must have the same columns for every {by}")
        ridges = forward.best_ridges(regressions, settings.ridge)
        models = dict(zip(groups, (x.solve(ridges) for x in regressions), strict=True))
    warnings = [*stimuli.warnings, *(w for group in fitted.values() for w in group.warnings)]
    report = {
        "rate": rate,
        "features": list(kinds),
        "ridge": float(ridges[0]),
        "ridges": dict(zip(dict.fromkeys(kinds.values()), ridges.tolist(), strict=True)),
        "unit": "µV" if all(group.is_in_microvolts for group in fitted.values()) else None,
        "models": [_summary(label, fitted[label], models[label]) for label in fitted],
        "stimulus_compressed": stimuli.compressed,
        "warnings": list(dict.fromkeys(warnings)),
    }
    lags_ms, results = 1000 * np.array(lags) / rate, {}
    for label, model in models.items():
        by_feature = dict(zip(kinds, model.weights, strict=True))
        results[label] = Trf(
            by_feature, model.correlations, fitted[label].channels, lags_ms, report
        )
    return results


def _read(
    rows: Sequence[Trial], reader: TrialReader, settings: TrfSettings, lags: range, rate: float
) -> tuple[Regression, _Group]:
    has_ignored = any(row.ignored for row in rows)
    trials, identities, in_volts = Spool[Listening](), [], []
    for recording, eeg, (_, sounds, _, identity) in filter(None, map(reader.read, rows)):
        roles = [sounds.features[0]]
        if has_ignored:
            roles.append(standardised(sounds.features[1:].sum(axis=0)))
        # With the EEG's high-pass, which then does not bend the response.
        heard = filtered(np.stack(roles, axis=1), (settings.band[0], np.inf), rate)
        trials.append(Listening(_prepared(eeg, recording.is_in_volts, settings, rate), heard))
        identities.append(identity)
        in_volts.append(recording.is_in_volts)
    require_some(identities)
    kinds = _kinds(reader)
    numbers = np.array([list(dict.fromkeys(kinds.values())).index(x) for x in kinds.values()])
    regression = Regression(trials, numbers, lags, rate, find_overlaps(identities, rate))
    names = reader.channels or [str(n) for n in range(1, len(trials[0].eeg.data) + 1)]
    group = _Group(regression.by_time, kinds, names, len(trials), all(in_volts), reader.warnings)
    return regression, group


def _kinds(reader: TrialReader) -> dict[str, str]:
    """Return each feature's kind by its name. The columns of an array keep their own names."""
    assert reader.shape
    count = reader.shape[1]
    numbered = [f"column_{number}" for number in range(1, count + 1)]
    columns = dict(zip(["envelope", *numbered[1:]], numbered, strict=True)) if count > 1 else {}
    titled = dict(zip(columns, reader.column_names or [], strict=False))
    if len({titled.get(row, row) for row in reader.row_names}) == len(reader.row_names):
        columns |= titled
    return {
        columns.get(row, row): (
            kind_of(row)
            if row not in columns
            else "columns"
            if count > _MOST_KINDS
            else columns[row]
        )
        for row in reader.row_names
    }


def _prepared(eeg: Eeg, is_in_volts: bool, settings: TrfSettings, rate: float) -> Eeg:
    """Unlike a decoder's, it keeps its scale."""
    data = filtered(eeg.data, settings.band, rate) * (1e6 if is_in_volts else 1)
    if settings.rereference == "average":
        data -= data[eeg.usable].mean(axis=0)
    data -= data[:, eeg.good].mean(axis=1, keepdims=True)
    return eeg._replace(data=data * eeg.usable[:, None])


def _summary(label: str, fitted: _Group, model: forward.Forward) -> Report:
    usable = np.isfinite(model.weights[0, 0, :, 0])
    adds = model.adds[:, usable].mean(axis=1).tolist()
    return {
        "label": label or None,
        "trials": fitted.trials,
        "held_out_by": "time" if fitted.by_time else "stimulus",
        "correlation": float(model.correlations[usable].mean()),
        "adds": dict(zip(dict.fromkeys(fitted.kinds.values()), adds, strict=True)),
        "best_channel": fitted.channels[model.correlations.argmax()],
        "best_correlation": float(model.correlations.max()),
    }
