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


@dataclass(frozen=True)
class TrfSettings:
    lags: tuple[float, float] = forward.LAGS_MS
    band: Band = forward.BAND
    ridge: tuple[float, ...] = forward.RIDGES
    rereference: str = "none"
    by: str | None = None


@dataclass(frozen=True)
class Trf:
    """The temporal response functions of one group of trials."""

    weights: Floats  # (roles, channels, lags): attended, then any ignored; NaN for a bad channel
    correlations: Floats  # (channels,), between held-out EEG and its prediction
    channels: list[str]
    lags: Floats  # in milliseconds of EEG after the sound
    report: Report  # the findings of report.json, which cover all the groups


class _Group(NamedTuple):
    regression: Regression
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
) -> Trf:
    """Fit cross-validated temporal response functions, from the sounds' envelopes to each channel.

    Parameters
    ----------
    eeg, stimuli, rate, ignored, audio_rate : the trials, as `Decoder.train` takes them
    lags : the first and the last, in milliseconds of EEG after the sound
    band : the filter's edges in Hz, with 0 for no high-pass
    ridge : one value, or several to choose among by cross-validation
    rereference : "average" or "none"
    """
    ridges = tuple(np.atleast_1d(ridge).tolist())
    if rereference not in ("average", "none"):
        raise InputError(Parameter("rereference"), f" is average or none, not {rereference!r}")
    if not all(0 <= value < np.inf for value in ridges):
        raise InputError(Parameter("ridge"), " is 0 or more")
    held = HeldTrials(eeg, stimuli, ignored, rate, audio_rate)
    (result,) = fit(held.trials, held, TrfSettings(lags, band, ridges, rereference)).values()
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
    lags = lag_range(settings.lags, rate)

    def read(label: str) -> _Group:
        with about(f"{table}, {by} {label}" if by else table):
            return _read(groups[label], stimuli, settings, lags)

    with threadpool_limits(1):
        stimuli = Stimuli(rows, store, "envelope", threads, rate=rate)
        each = track(in_order(read, groups, min(threads, len(groups))), "fitting", len(groups))
        fitted = dict(zip(groups, each, strict=True))
        ridge = forward.best_ridge([group.regression for group in fitted.values()], settings.ridge)
        models = {label: group.regression.solve(ridge) for label, group in fitted.items()}
    warnings = [*stimuli.warnings, *(w for group in fitted.values() for w in group.warnings)]
    report = {
        "rate": rate,
        "ridge": ridge,
        "unit": "µV" if all(group.is_in_microvolts for group in fitted.values()) else None,
        "models": [_summary(label, fitted[label], models[label]) for label in fitted],
        "stimulus_compressed": stimuli.compressed,
        "warnings": list(dict.fromkeys(warnings)),
    }
    lags_ms = 1000 * np.array(lags) / rate
    return {
        label: Trf(x.weights, x.correlations, fitted[label].channels, lags_ms, report)
        for label, x in models.items()
    }


def _read(rows: Sequence[Trial], stimuli: Stimuli, settings: TrfSettings, lags: range) -> _Group:
    rate, reader = stimuli.rate, TrialReader(stimuli)
    has_ignored = any(row.ignored for row in rows)
    trials, identities, in_volts = Spool[Listening](), [], []
    for recording, eeg, (_, sounds, _, identity) in filter(None, map(reader.read, rows)):
        roles = [_one_row([sounds.target])]
        if has_ignored:
            roles.append(_one_row(sounds.ignored) if sounds.ignored else np.zeros_like(roles[0]))
        # With the EEG's high-pass, which then does not bend the response.
        heard = filtered(np.array(roles), (settings.band[0], np.inf), rate)
        trials.append(Listening(_prepared(eeg, recording.is_in_volts, settings, rate), heard))
        identities.append(identity)
        in_volts.append(recording.is_in_volts)
    require_some(identities)
    regression = Regression(trials, lags, rate, find_overlaps(identities, rate))
    names = reader.channels or [str(n) for n in range(1, len(trials[0].eeg.data) + 1)]
    return _Group(regression, names, len(trials), all(in_volts), reader.warnings)


def _one_row(sounds: Sequence[Floats]) -> Floats:
    return standardised(np.sum(sounds, axis=(0, 1)))


def _prepared(eeg: Eeg, is_in_volts: bool, settings: TrfSettings, rate: float) -> Eeg:
    """Unlike a decoder's, it keeps its scale."""
    data = filtered(eeg.data, settings.band, rate) * (1e6 if is_in_volts else 1)
    if settings.rereference == "average":
        data -= data[eeg.usable].mean(axis=0)
    data -= data[:, eeg.good].mean(axis=1, keepdims=True)
    return eeg._replace(data=data * eeg.usable[:, None])


def _summary(label: str, fitted: _Group, model: forward.Forward) -> Report:
    correlations = model.correlations[np.isfinite(model.weights[0, :, 0])]
    return {
        "label": label or None,
        "trials": fitted.trials,
        "held_out_by": "time" if fitted.regression.by_time else "stimulus",
        "correlation": float(correlations.mean()),
        "best_channel": fitted.channels[model.correlations.argmax()],
        "best_correlation": float(model.correlations.max()),
    }
