"""Fit each EEG channel's temporal response functions (TRFs) to the attended and ignored sounds."""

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

# An array with more columns than this is taken to be a spectrogram, with one ridge value for all.
_MOST_KINDS = 8


@dataclass(frozen=True)
class TrfSettings:
    """TrfSettings holds the options of `trf`, and the column `by` which trials are grouped."""

    lags: tuple[float, float] = forward.LAGS_MS
    band: Band = forward.BAND
    ridge: tuple[float, ...] = forward.RIDGES
    rereference: str = "none"
    by: str | None = None
    feature: str = "envelope"  # Several features are separated by commas.

    def __post_init__(self) -> None:
        if self.rereference not in ("average", "none"):
            raise InputError(
                "The value of ",
                Parameter("rereference"),
                f" must be 'average' or 'none', not {self.rereference!r}.",
            )
        if not all(0 <= value < np.inf for value in self.ridge):
            raise InputError(
                "Each value of ", Parameter("ridge"), " must be finite, and 0 or more."
            )
        check_lags(self.lags)
        if "activations" in listed_features(self.feature):
            raise InputError(
                "Only decoders can use ",
                Parameter("feature", "activations"),
                ". For response functions to the spectrum, use the feature mel.",
            )


@dataclass(frozen=True)
class Trf:
    """A Trf holds the temporal response functions that `neurosep.trf` fitted to a set of trials.

    The property `weights` gives the response functions of the first feature.

    Attributes
    ----------
    by_feature : dict of str to ndarray of shape (n_roles, n_channels, n_lags)
        The response functions of each feature, by the feature's name. The first role is the
        attended sound. If ignored sounds were given, the second role stands for all of them
        together. A channel that was bad in every trial has NaN.
    correlations : ndarray of shape (n_channels,)
        The correlation between each channel's held-out EEG and its prediction.
    channels : list of str
        The names of the channels. Channels that have no names are numbered from "1".
    lags : ndarray of shape (n_lags,)
        The delays of the EEG after the sound, in milliseconds.
    report : dict
        The findings, as the command writes them to report.json. They include the chosen "ridges"
        and the EEG's "unit", which is "µV" if that is known. If the command fits several groups of
        trials, the report covers all the groups.
    """

    by_feature: dict[str, Floats]
    correlations: Floats
    channels: list[str]
    lags: Floats
    report: Report

    @property
    def weights(self) -> Floats:
        """Return the first feature's response functions, with shape (n_roles, n_channels, n_lags).

        The first feature is the envelope, unless other features were listed.
        """
        return next(iter(self.by_feature.values()))


class _Group(NamedTuple):
    by_time: bool
    kinds: dict[str, str]  # maps each feature's name to its kind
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
    """Fit temporal response functions (TRFs), which predict each EEG channel from the sounds.

    The fit is a cross-validated ridge regression on the lagged features of the attended and the
    ignored sounds. The trials take the same form as in `Decoder.train`. The command ``neurosep
    trf`` runs the same code.

    Parameters
    ----------
    eeg : list of array-like, Raw or Epochs; or a single Raw or Epochs
        The EEG of the trials. Each array, each Raw and each epoch is one trial, which must start
        with its sound and last as long.
    stimuli : list of path-like or array-like
        The attended sound of each trial. A sound is the path of an audio file, an array of audio
        (see `audio_rate`), or an array of features that is sampled at the rate of the EEG.
    rate : float, default=None
        The sampling rate of the EEG, in Hz. Arrays need it, but MNE objects carry their own rate.
    ignored : list, default=None
        The ignored sound of each trial, in the same form as `stimuli`. An entry may be a tuple of
        several sounds, or None. The ignored sounds get a response function of their own.
    audio_rate : int, default=None
        The sampling rate of the arrays in `stimuli` and `ignored`, in Hz, if they hold audio. If
        None, the arrays are taken to hold features.
    lags : tuple of (float, float), default=(-100, 500)
        The first and the last delay of the EEG after the sound, in milliseconds.
    band : tuple of (float, float), default=(0.5, 30)
        The low and the high edge of the EEG's filter, in Hz. A low edge of 0 means no high-pass
        filter.
    ridge : float or list of float, default=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
        The ridge parameter, or several values among which cross-validation chooses. A value is
        chosen for each kind of feature.
    rereference : {"none", "average"}, default="none"
        "average" refers the EEG to the average of its channels, and "none" keeps the EEG's own
        reference.
    feature : str or list of str, default="envelope"
        The features of the sound that predict the EEG. List any of "envelope", "onsets", "mel" and
        "flux". "mel" and "flux" need audio. If a stimulus is an array of features, each of its
        columns is a feature too.

    Returns
    -------
    result : Trf
        The response functions, their lags, and each channel's held-out correlation.

    Raises
    ------
    ValueError
        If a trial is unusable, or if an option is out of range.

    Warns
    -----
    UserWarning
        If channels, stretches of time or whole trials were left out.
    """
    ridges = tuple(np.atleast_1d(ridge).tolist())
    features = ",".join(listed_features(feature))
    settings = TrfSettings(lags, band, ridges, rereference, None, features)
    held = HeldTrials(eeg, stimuli, ignored, rate, audio_rate)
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
    """Fit response functions to each group of trials, and return them by the group's label.

    The labels come from the column `settings.by`. Without that column, all the trials form one
    group, whose label is "". An error begins with the name of the `table` and with the label.
    """
    by, threads = settings.by, default_threads()
    groups = grouped(rows, lambda row: row.labels[by] if by else "")
    rate = min(forward.RATE, round(store.eeg_rate(rows[0])))
    with about(table):
        if not 0 <= settings.band[0] < min(settings.band[1], rate / 2):
            raise InputError(
                "The band must be two frequencies, LOW,HIGH. For this EEG, LOW must be 0 or more, "
                f"and must be under both HIGH and {rate / 2:g} Hz."
            )
    lags, features = lag_range(settings.lags, rate), listed_features(settings.feature)

    def read(label: str) -> tuple[Regression, _Group]:
        """Read the trials of one group, and set up their regression."""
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
                raise InputError(
                    f"The stimuli have different columns for different values of {by}. Give "
                    "every stimulus the same columns."
                )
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
        # The sounds get the same high-pass filter as the EEG, so that it does not distort the TRF.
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
    """Map each feature's name to its kind. The columns of an array keep their own names."""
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
    """Filter, re-reference and centre the EEG. Unlike a decoder's EEG, it is not normalised."""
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
