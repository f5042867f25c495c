"""Compute all of a study's statistics, and lay them out as one long table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats
from neurosep.errors import InputError
from neurosep.study import closed_loop, decoding, separation
from neurosep.study.closed_loop import ClosedLoop
from neurosep.study.comparisons import Comparison
from neurosep.study.contrasts import Contrast
from neurosep.study.decoding import DecoderScore, Decoding
from neurosep.study.records import FOLDER, LISTENER, DecoderRecord, Record, Study, has_column
from neurosep.study.responses import ROLES, MeanResponse, mean_responses
from neurosep.study.separation import Separations
from neurosep.study.statistics import Estimate

COLUMNS = (
    *("measure", "condition", "control", "group", "unit", "window", "lag_ms"),
    *("n", "value", "low", "high", "chance", "p_value", "p_holm", "effect_size", "test"),
)

Row = dict[str, object]


class Results(NamedTuple):
    """Results holds a study and its statistics. A part that the study lacks is None or empty."""

    study: Study
    separations: Separations | None
    decoding: Decoding | None
    decoders: list[DecoderScore]
    responses: list[MeanResponse]
    closed_loop: ClosedLoop | None


def analyse(study: Study, unit: str | None, by: str | None) -> Results:
    """Compute the statistics of a study's separations, decoding, responses and live sessions.

    `unit` names the column whose labels are the independent units, such as listeners. `by` names
    the column that splits the rows into groups. Both must be spelt as in `Record.cells`.
    """
    records = [*study.jobs, *study.trials]
    if study.sessions and not records and (by or unit not in (None, LISTENER)):
        raise InputError(
            "Live sessions are always compared by mode of steering, across listeners. "
            "Leave out --by and --unit."
        )
    has_columns = records or not (study.responses or study.sessions)
    for column in filter(None, (unit, by) if has_columns else ()):
        if not has_column(records, column):
            there = dict.fromkeys([*(name for record in records for name in record.cells), FOLDER])
            raise InputError(
                f"No table has a column {column!r}. Choose one of these columns: "
                f"{', '.join(there)}."
            )
    trials = [trial for trial in study.trials if not trial.was_learnt]
    return Results(
        study,
        separation.analyse(study.jobs, unit, by) if study.jobs else None,
        decoding.analyse(trials, unit, by) if trials else None,
        decoding.decoder_scores(study.decoders),
        list(mean_responses(study.responses)),
        closed_loop.analyse(study.sessions) if study.sessions else None,
    )


def pattern_strength(decoder: DecoderRecord) -> Floats:
    """Return the global field power of the decoder's forward pattern, with shape (lags,).

    That is the pattern's standard deviation across channels. The result is empty if the decoder has
    no pattern.
    """
    return np.zeros(0) if decoder.pattern is None else decoder.pattern.std(axis=1)


def table(analysis: Results, examples: dict[str, Record]) -> list[Row]:
    """Return the rows of statistics.csv, each with all of COLUMNS.

    `examples` maps a rank, such as "best", to the job that the report shows for that rank.
    """
    return [dict.fromkeys(COLUMNS) | row for row in _rows(analysis, examples)]


def _rows(analysis: Results, examples: dict[str, Record]) -> Iterator[Row]:
    if loop := analysis.closed_loop:
        for comparison in [*loop.means, *loop.comparisons]:
            yield from _comparison_rows(comparison)
    if found := analysis.separations:
        for comparison in found.comparisons:
            yield from _comparison_rows(comparison)
        yield from map(_contrast_row, found.contrasts)
        for kind in ("steered", "failed", "doubtful"):
            yield {"measure": "jobs", "condition": kind, "value": len(getattr(found, kind))}
        for rank, job in examples.items():
            example: Row = {"measure": found.primary, "condition": rank, "unit": job.cells["id"]}
            yield example | {"value": job.numbers[str(found.primary)]}
    if decoded := analysis.decoding:
        for comparison in [*decoded.correlations, *decoded.advantages, *decoded.accuracies]:
            yield from _comparison_rows(comparison)
        yield from map(_contrast_row, decoded.contrasts)
    for response in analysis.responses:
        drawn: Row = {"measure": "trf", "group": response.title}
        for role, course in zip(ROLES, response.courses, strict=False):
            for lag, estimate in zip(response.record.lags_ms, course, strict=True):
                yield drawn | {"condition": role, "lag_ms": lag} | _across(estimate)
    for name, correlation, chance, _ in analysis.decoders:
        yield {
            "measure": "held_out_correlation",
            "unit": name,
            "value": correlation,
            "chance": chance,
        }
    for decoder in analysis.study.decoders:
        for lag, strength in zip(decoder.lags_ms, pattern_strength(decoder), strict=False):
            yield {"measure": "pattern", "unit": decoder.name, "lag_ms": lag, "value": strength}


def _comparison_rows(comparison: Comparison) -> Iterator[Row]:
    """Yield rows for the means across units and their difference, and then rows for each unit."""
    question = comparison.question
    asked = question._asdict()
    is_accuracy = question.window is not None and question.measure == "accuracy"
    chance = decoding.pooled_chance(comparison) if is_accuracy else None
    yield asked | _across(comparison.mean) | {"chance": chance}
    if comparison.control and comparison.difference:
        yield asked | {"condition": question.control} | _across(comparison.control)
        tested = {"p_value": comparison.p_value, "p_holm": comparison.p_holm}
        yield asked | {"condition": "difference"} | _across(comparison.difference) | tested
    for unit in comparison.units:
        own = asked | {"unit": unit.unit, "n": unit.weight}
        chance = decoding.unit_chance(unit) if is_accuracy else None
        yield own | {"value": unit.value, "chance": chance}
        if question.control and not is_accuracy:
            yield own | {"condition": question.control, "value": unit.control}


def _contrast_row(contrast: Contrast) -> Row:
    row = contrast.question._asdict() | {"condition": "between"} | _across(contrast.difference)
    tested = {"p_value": contrast.p_value, "p_holm": contrast.p_holm, "test": contrast.test}
    return row | tested | {"effect_size": contrast.effect_size}


def _across(estimate: Estimate) -> Row:
    value, low, high, units = estimate
    return {"n": units, "value": value, "low": low, "high": high}
