"""Write a study's methods section from the settings that its results have recorded."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from neurosep import __version__
from neurosep.features import FEATURES, listed_features
from neurosep.features.contours import row_names
from neurosep.options import options_of
from neurosep.separators import separator_classes
from neurosep.study.analysis import Results
from neurosep.study.measures import MEASURES
from neurosep.study.records import DecoderRecord
from neurosep.study.responses import TrfRecord
from neurosep.study.sessions import LiveRecord
from neurosep.wording import counted, either, joined, span

_REFERENCES = {
    "Cantisani et al., 2021": "Cantisani, G., Essid, S., & Richard, G. (2021). Neuro-steered music "
    "source separation with EEG-based auditory attention decoding and contrastive-NMF. ICASSP.",
    "Crosse et al., 2016": "Crosse, M. J., Di Liberto, G. M., Bednar, A., & Lalor, E. C. (2016). "
    "The multivariate temporal response function (mTRF) toolbox: A MATLAB toolbox for relating "
    "neural signals to continuous stimuli. Frontiers in Human Neuroscience, 10, 604.",
    "de Cheveigné et al., 2018": "de Cheveigné, A., Wong, D. D. E., Di Liberto, G. M., Hjortkjær, "
    "J., Slaney, M., & Lalor, E. (2018). Decoding the auditory brain with canonical component "
    "analysis. NeuroImage, 172, 206–216.",
    "Jensen & Taal, 2016": "Jensen, J., & Taal, C. H. (2016). An algorithm for predicting the "
    "intelligibility of speech masked by modulated noise maskers. IEEE/ACM Transactions on Audio, "
    "Speech, and Language Processing.",
    "Le Roux et al., 2019": "Le Roux, J., Wisdom, S., Erdogan, H., & Hershey, J. R. (2019). SDR: "
    "Half-baked or well done? ICASSP.",
    "O’Sullivan et al., 2015": "O’Sullivan, J. A., Power, A. J., Mesgarani, N., Rajaram, S., Foxe, "
    "J. J., Shinn-Cunningham, B. G., Slaney, M., Shamma, S. A., & Lalor, E. C. (2015). Attentional "
    "selection in a cocktail party environment can be decoded from single-trial EEG. Cerebral "
    "Cortex, 25(7), 1697–1706.",
    "Taal et al., 2011": "Taal, C. H., Hendriks, R. C., Heusdens, R., & Jensen, J. (2011). An "
    "algorithm for intelligibility prediction of time-frequency weighted noisy speech. IEEE "
    "Transactions on Audio, Speech, and Language Processing.",
}
_SEPARATORS = {
    "spatial": "by the sources’ directions, with independent vector analysis",
    "ensemble": "by the instruments’ places in the stereo mix",
    "nmf": "by contrastive non-negative matrix factorisation, adapted from the method of "
    "neuro-steered music separation (Cantisani et al., 2021)",
    "paper": "by contrastive non-negative matrix factorisation (Cantisani et al., 2021)",
    "stems": "among the known streams",
    "solos": "by exemplars from each source’s solo recordings",
}
_CONTROLS = {
    "other-trial": "As a control, each separation was repeated with the decoded envelope of a "
    "trial with other audio, from the same listener where there was one.",
    "mixture": "A second control kept only the part of the decoded envelope that the mixture’s "
    "envelope explains, with the rest shifted in time.",
    "blind": "A blind separation was scored at its best pairing with the true sources.",
}
_NOT_OF_SOUND = {"stems", "solos", "save_factors", "method", "seed"}
_HELD_OUT = {"time": "blocks of time", "stimulus": "whole stimuli"}


class Methods(NamedTuple):
    """Methods holds the paragraphs of a methods section, and the references that they cite."""

    paragraphs: list[str]
    references: list[str]


def methods(analysis: Results, job_reports: Sequence[dict[str, Any]]) -> Methods:
    """Return the methods section for a study's results.

    `job_reports` holds the report of each steered job whose folder could be found.
    """
    parts = [
        [*_decoders(analysis.study.decoders), *_decoding(analysis)],
        list(_responses(analysis.study.responses)),
        list(_separations(analysis, job_reports)),
        list(_sessions(analysis.study.sessions)),
        list(_statistics(analysis)),
    ]
    paragraphs = [" ".join(sentences) for sentences in parts if sentences]
    cited = [full for short, full in _REFERENCES.items() if short in " ".join(paragraphs)]
    return Methods(paragraphs, cited)


def _decoders(decoders: Sequence[DecoderRecord]) -> Iterator[str]:
    decoders = [decoder for decoder in decoders if "settings" in decoder.report]
    reports = [decoder.report for decoder in decoders]
    if not reports:
        return
    models = "A decoder was" if len(reports) == 1 else f"In all, {len(reports)} decoders were"
    lags = (f"{each.lags_ms[0]:.0f} to {each.lags_ms[-1]:.0f} ms" for each in decoders)
    yield (
        f"{models} trained with neurosep {either(r['version'] for r in reports)} to reconstruct "
        f"the attended sound’s {either(map(_features_of, reports))} from "
        f"{span(r['channels'] for r in reports)} EEG channels, at lags of "
        f"{either(lags).replace('-', '−')}."
    )
    for kind in dict.fromkeys(type(decoder.method) for decoder in decoders):
        yield from kind.sentences([x.report for x in decoders if type(x.method) is kind])
    if any(report.get("stimulus_compressed") is not False for report in reports):
        yield "Amplitudes were raised to the power 0.6."
    yield f"Cross-validation held out {_held_out(reports)}."


def _decoding(analysis: Results) -> Iterator[str]:
    if not (decoded := analysis.decoding):
        return
    trials = counted(len(decoded.trials), "trial")
    seen = sum(bool(trial.numbers.get("held_out")) for trial in decoded.trials)
    if analysis.study.cross_validated or seen == len(decoded.trials):
        trials += ", each decoded by a model that had not been trained on it"
    else:
        trials = counted(len(decoded.trials), "test trial")
    words = {"ignored": "each ignored sound", "mismatch": "the same sound half a trial later"}
    yield (
        f"Decoding was scored on {trials}. A non-overlapping window counted as correct if the "
        "decoder’s output correlated more with the attended sound than with "
        f"{either(words.get(rival, rival) for rival in decoded.rivals)}. The chance level is the "
        "95th percentile of the binomial distribution for that many decisions."
    )
    if decoded.advantages:
        yield (
            "To rule out mere tracking of the mixture, the advantage of the attended over the "
            "ignored correlation was compared with that of the part of the decoded envelope which "
            "the mixture’s envelope explains. In that mixture, a stream that was never ignored was "
            "raised by 3 dB."
        )


def _responses(records: Sequence[TrfRecord]) -> Iterator[str]:
    if not records:
        return
    reports = list({record.name: record.report for record in records}.values())
    models = [model for report in reports for model in report["models"]]
    lags = (f"{each.lags_ms[0]:.0f} to {each.lags_ms[-1]:.0f} ms" for each in records)
    bands = (
        f"{low:g}–{min(high, r['rate'] / 2):g} Hz"
        for r in reports
        for low, high in [r["settings"]["band"]]
    )
    each = either(f" for each {report['by']}" if report["by"] else "" for report in reports)
    features = either(map(_features_of, reports))
    sounds = f"attended and the ignored {features} together"
    if all(record.weights.shape[1] == 1 for record in records):
        sounds = f"sound’s {features}"
    yield (
        f"Temporal response functions (Crosse et al., 2016) were fitted{each} by ridge regression "
        f"from the {sounds} to every channel, at {either(r['rate'] for r in reports)} Hz and lags "
        f"of {either(lags).replace('-', '−')}. The EEG was filtered to {either(bands)}, and the "
        "features were standardised."
    )
    if any(report["settings"]["rereference"] == "average" for report in reports):
        yield "The EEG was re-referenced to the average."
    ridges = [value for r in reports for value in r.get("ridges", {"": r["ridge"]}).values()]
    yield (
        f"The ridge parameter was {span(ridges)}, relative to the mean variance of the lagged "
        f"features, and cross-validation held out {_held_out(models)}."
    )
    if len(ridges) > len(reports):
        yield "Each kind of feature had its own ridge parameter."


def _features_of(report: dict[str, Any]) -> str:
    """Name the features that a decoder or a response function was fitted to."""
    listed = listed_features(report["settings"].get("feature", "envelope"))
    own = ["further features"] if len(report.get("features", ())) > len(row_names(listed)) else []
    return joined([*(FEATURES[name] for name in listed), *own], "and")


def _separations(analysis: Results, reports: Sequence[dict[str, Any]]) -> Iterator[str]:
    jobs = analysis.separations
    if not jobs or not jobs.primary:
        return
    if reports:
        yield f"Mixtures were separated with neurosep {either(r['version'] for r in reports)}."
    counts = Counter(map(_separator_of, reports))
    for name, count in counts.items():
        used = [_settings_used(report) for report in reports if _separator_of(report) == name]
        settings = [
            f"{either(each[key] for each in used if key in each)} for {key.replace('_', ' ')}"
            for key in dict.fromkeys(key for each in used for key in each)
        ]
        how = _SEPARATORS.get(name, f"by the separator “{name}”")
        yield f"In {counted(count, 'trial')}, the decoded envelope steered a separation {how}."
        if settings:
            yield f"Its settings were {joined(settings, 'and')}."
    if not counts:
        yield "The jobs’ own folders were not found, so their settings are not known."
    for control in dict.fromkeys(each.question.control for each in jobs.comparisons):
        if control in _CONTROLS:
            yield _CONTROLS[control]
    if jobs.primary == "si_sdr_improvement":
        yield (
            "The primary measure was the improvement over the mixture in scale-invariant "
            "signal-to-distortion ratio (SI-SDR; Le Roux et al., 2019)."
        )
    else:
        yield f"The primary measure was the {MEASURES[jobs.primary].title.lower()}."
    if any("stoi" in job.numbers for job in jobs.steered):
        yield (
            "Intelligibility was estimated in mono by STOI (Taal et al., 2011) and extended STOI "
            "(Jensen & Taal, 2016)."
        )


def _sessions(records: Sequence[LiveRecord]) -> Iterator[str]:
    if not records:
        return
    reports = [record.report for record in records]
    yield (
        f"The sound was steered in {counted(len(reports), 'run')} of neurosep "
        f"{either(r['version'] for r in reports)}, by up to "
        f"{either(r['settings']['boost'] for r in reports)} dB, with an algorithmic latency of "
        f"{span(round(r['latency_ms'], 1) for r in reports)} ms."
    )
    shammed = [record.report for record in records if "sham" in record.conditions]
    if shammed:
        kinds = {
            True: "repeated the course of attention that was decoded in another session",
            False: "followed a random walk",
        }
        yield f"Sham steering {either(kinds['sham' in r['inputs']] for r in shammed)}."
    yield (
        "The primary measure was the gain applied to the instructed source relative to the other "
        "sources, averaged over time. An effect was claimed only if that gain was above zero when "
        "all instructed sources were weighted equally, and also exceeded the gain under sham "
        "steering where there was any."
    )


def _separator_of(report: dict[str, Any]) -> str:
    """Return the name of the separator that made this report.

    Up to version 1.1, a report of the paper's method named another separator, or none.
    """
    if report["settings"].get("method") == "paper":
        return "paper"
    return str(report.get("separator", "nmf"))


def _settings_used(report: dict[str, Any]) -> dict[str, Any]:
    """Return the settings in a report that affected the separated sound.

    Up to version 1.1, a report listed the settings of every separator, and not only of its own.
    """
    kinds = [kind for kind in separator_classes() if kind.name == _separator_of(report)]
    names = [*(name for kind in kinds for name in options_of(kind)), "refit"]
    stored = {name: x for name, x in report["settings"].items() if x is not None and x is not False}
    return {name: stored[name] for name in names if name in stored.keys() - _NOT_OF_SOUND}


def _statistics(analysis: Results) -> Iterator[str]:
    parts = [part for part in (analysis.separations, analysis.decoding) if part]
    if designs := [part.design for part in (*parts, analysis.closed_loop) if part]:
        nouns = either(design.noun for design in designs)
        yield (
            f"Scores were averaged within each {nouns}, and differences were tested across those "
            "averages by two-sided sign-flip permutation tests. Each 95% interval contains the "
            "values that its test does not reject. Holm’s method was used to adjust for testing "
            "several groups and window lengths."
        )
    if sharing := [part.design.noun for part in parts if part.design.shares_folds]:
        yield (
            f"As each {either(sharing)} was decoded by a model trained on the others, the spread "
            "of the differences was first widened by a factor of √2."
        )
    kinds = {contrast.is_paired for part in parts for contrast in part.contrasts}
    if True in kinds:
        yield "Conditions were compared by the same test, with Cohen’s d(z) as the effect size."
    if False in kinds:
        yield "Groups were compared by Welch’s t-test, with Hedges’ g as the effect size."
    yield f"The statistics are from neurosep {__version__} and SciPy {version('scipy')}."


def _held_out(reports: Iterable[dict[str, Any]]) -> str:
    kinds = (report["held_out_by"] for report in reports)
    return either(_HELD_OUT.get(kind, f"each {kind} in turn") for kind in kinds)
