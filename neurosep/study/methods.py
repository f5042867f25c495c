"""A methods paragraph, from what the results themselves record."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from typing import Any

from neurosep import __version__
from neurosep.separators import separator_classes
from neurosep.separators.options import options_of
from neurosep.study.analysis import Results
from neurosep.study.measures import MEASURES
from neurosep.study.records import DecoderRecord

_NOT_OF_SOUND = {"stems", "solos", "save_factors"}
_CONTROLS = {
    "other-trial": "the side of a trial with other audio, from the same listener if there was one",
    "blind": "no side, with the outputs paired with the references for the best score",
}


def methods(analysis: Results, job_reports: Sequence[dict[str, Any]]) -> str:
    """`job_reports` are those of the steered jobs, as far as they could be found."""
    sentences = [*_decoders(analysis.study.decoders), *_decoding(analysis)]
    sentences += [*_separations(analysis, job_reports), *_statistics(analysis)]
    return " ".join(sentences)


def _decoders(decoders: Sequence[DecoderRecord]) -> Iterator[str]:
    reports = [decoder.report for decoder in decoders if "settings" in decoder.report]
    if not reports:
        return
    lags = (f"{each.lags_ms[0]:.0f} to {each.lags_ms[-1]:.0f} ms" for each in decoders)
    bands = ("{:g}–{:g} Hz".format(*report["band"]) for report in reports)
    yield (
        f"{len(reports)} ridge backward model(s) were trained with neurosep "
        f"{_either(r['version'] for r in reports)} to decode the sound's "
        f"{_either(r['settings']['feature'] for r in reports)} from "
        f"{_either(r['channels'] for r in reports)} EEG channels at 32 Hz (reference: "
        f"{_either(r['settings']['rereference'] for r in reports)}), at lags of {_either(lags)}. "
        f"The band was {_either(bands)} and the ridge value "
        f"{_either(r['ridge'] for r in reports)}, "
        f"and cross-validation held out by {_either(r['held_out_by'] for r in reports)}."
    )
    if any(report.get("stimulus_compressed") for report in reports):
        yield "Stimulus arrays were raised to the power 0.6."


def _decoding(analysis: Results) -> Iterator[str]:
    if decoded := analysis.decoding:
        kind = "cross-validated training" if analysis.study.cross_validated else "test"
        words = {"ignored": "the ignored sources", "mismatch": "itself half a trial later"}
        yield (
            f"In {len(decoded.trials)} {kind} trials, a non-overlapping window counted as correct "
            "if the decoded signal correlated more with the attended stimulus than with "
            f"{_either(words.get(rival, rival) for rival in decoded.rivals)}. The chance level is "
            "the 95th percentile of the binomial distribution for that many decisions."
        )


def _separations(analysis: Results, reports: Sequence[dict[str, Any]]) -> Iterator[str]:
    jobs = analysis.separations
    if not jobs or not jobs.primary:
        return
    if reports:
        separators = Counter(map(_separator_of, reports))
        used = list(map(_settings_used, reports))
        names = dict.fromkeys(name for each in used for name in each)
        values = {name: [each[name] for each in used if name in each] for name in names}
        settings = (f"{name} {_either(own)}" for name, own in values.items())
        yield (
            f"Mixtures were separated with neurosep {_either(r['version'] for r in reports)} "
            f"(separator: {', '.join(f'{name} in {n} jobs' for name, n in separators.items())}; "
            f"{', '.join(settings)})."
        )
    else:
        yield "The jobs' own folders were not found, so their settings are not known."
    for control in dict.fromkeys(each.question.control for each in jobs.comparisons):
        if control in _CONTROLS:
            yield f"The {control} control used {_CONTROLS[control]}."
    yield f"The primary measure was {MEASURES[jobs.primary].title}."
    if any("stoi" in job.numbers for job in jobs.steered):
        yield "STOI and extended STOI were from pystoi, on mono mix-downs."


def _separator_of(report: dict[str, Any]) -> str:
    """Up to version 1.1, the paper's method had another separator's name, or none."""
    if report["settings"].get("method") == "paper":
        return "paper"
    return str(report.get("separator", "nmf"))


def _settings_used(report: dict[str, Any]) -> dict[str, Any]:
    """Those that bear on the sound. Up to version 1.1, a report had every separator's."""
    kinds = [kind for kind in separator_classes() if kind.name == _separator_of(report)]
    names = [*(name for kind in kinds for name in options_of(kind)), "refit"]
    stored = report["settings"]
    return {name: stored[name] for name in names if name in stored.keys() - _NOT_OF_SOUND}


def _statistics(analysis: Results) -> Iterator[str]:
    nouns = [part.design.noun for part in (analysis.separations, analysis.decoding) if part]
    if nouns:
        yield (
            f"Scores were averaged within each {_either(nouns)}, and differences tested across "
            "those by a two-sided paired permutation test, with Holm's adjustment over groups and "
            "window lengths. Intervals are 95% percentile bootstraps."
        )
    yield f"This report is from neurosep {__version__} with SciPy {version('scipy')}."


def _either(values: Iterable[object]) -> str:
    """The distinct values, as in `1, 3 or 10`."""
    *most, last = dict.fromkeys(f"{v:g}" if isinstance(v, float) else str(v) for v in values)
    return f"{', '.join(most)} or {last}" if most else last
