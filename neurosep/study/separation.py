"""Compare a study's steered separations with their controls, and pick out jobs to check."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neurosep.attention.summary import LOW_CONFIDENCE, SIGNIFICANCE
from neurosep.study.comparisons import Comparison, Observation, Question, adjusted, compare
from neurosep.study.contrasts import DETAILED_GROUPS, Contrast, between_groups
from neurosep.study.labels import MIXTURE
from neurosep.study.measures import OF_JOBS
from neurosep.study.records import Design, Record, design
from neurosep.wording import counted

STEERED = "steered"


class Separations(NamedTuple):
    """Separations holds the statistics of a study's batch jobs."""

    design: Design
    comparisons: list[Comparison]  # the primary measure comes first
    steered: list[Record]  # the steered jobs that finished
    failed: list[Record]  # the jobs that failed, including controls
    doubtful: list[tuple[Record, str]]  # each with its reason
    contrasts: list[Contrast]  # between groups, in the primary measure

    @property
    def primary(self) -> str | None:
        """Return the name of the primary measure, or None if there is nothing to compare."""
        return self.comparisons[0].question.measure if self.comparisons else None


def analyse(records: Sequence[Record], unit: str | None, by: str | None) -> Separations:
    """Compare each measure of the steered jobs with each control, overall and within groups.

    `unit` and `by` name the columns that give the independent units and the groups.
    """
    failed = [record for record in records if record.cells["status"].lower() == "error"]
    done = [_with_significance(r) for r in records if r.cells["status"].lower() != "error"]
    own_jobs = [record for record in done if not record.cells.get("control")]
    finished = [record for record in own_jobs if "p_value" in record.numbers]
    steered = [record for record in finished if not record.was_learnt]
    plan = design(steered, "job", unit, by) if steered else Design("id", "job", None, {}, [], {})
    if unsteered := len(own_jobs) - len(finished):
        plan.caveats.append(
            "Blind jobs are left out unless they are the control of a steered job. "
            f"This affects {counted(unsteered, 'job')}."
        )
    controls: dict[str, dict[tuple[str, str], Record]] = {}
    for record in done:
        if name := record.cells.get("control"):
            controls.setdefault(name, {})[record.folder, record.cells["id"]] = record
    for job in steered:
        if (score := job.numbers.get("mixture_improvement")) is not None:
            partner = job._replace(numbers={"si_sdr_improvement": score})
            controls.setdefault(MIXTURE, {})[job.folder, job.cells["id"]] = partner

    measures = [name for name in OF_JOBS if any(name in job.numbers for job in steered)]
    if "si_sdr_improvement" in measures:
        measures.remove("significant")
    comparisons: list[Comparison] = []
    for measure in measures:
        comparisons += _against_controls(measure, None, steered, controls, plan)
        if measure == measures[0] or len(plan.groups) <= DETAILED_GROUPS:
            for group, jobs in plan.groups.items():
                comparisons += _against_controls(measure, group, jobs, controls, plan)
    doubtful = [(job, reason) for job in steered if (reason := _doubt(job))]
    contrasts = between_groups([x for x in comparisons if x.question.measure == measures[0]])
    return Separations(plan, adjusted(comparisons), steered, failed, doubtful, contrasts)


def examples(jobs: Sequence[Record], measure: str) -> dict[str, Record]:
    """Return the best, the median and the worst job by this measure, with no job listed twice."""
    ranked = sorted((j for j in jobs if measure in j.numbers), key=lambda j: -j.numbers[measure])
    names = {len(ranked) // 2: "median", len(ranked) - 1: "worst", 0: "best"}
    return {names[rank]: ranked[rank] for rank in sorted(names) if ranked}


def _with_significance(record: Record) -> Record:
    if "p_value" not in record.numbers:
        return record
    significant = float(record.numbers["p_value"] < SIGNIFICANCE)
    return record._replace(numbers=record.numbers | {"significant": significant})


def _against_controls(
    measure: str,
    group: str | None,
    jobs: Sequence[Record],
    controls: dict[str, dict[tuple[str, str], Record]],
    plan: Design,
) -> Iterator[Comparison]:
    """Yield a comparison of the measure with each control, or its mean if it has no control.

    A job is part of a comparison only if both the job and its control have the measure.
    """
    scored = [job for job in jobs if measure in job.numbers]
    compared = False
    for name, partners in controls.items():
        pairs = [
            Observation(plan.unit_of(job), job.numbers[measure], partner.numbers[measure])
            for job in scored
            if (partner := partners.get((job.folder, job.cells["id"])))
            and measure in partner.numbers
        ]
        if pairs:
            compared = True
            yield compare(Question(measure, STEERED, name, group), pairs, plan.shares_folds)
    if scored and not compared:
        alone = (Observation(plan.unit_of(job), job.numbers[measure]) for job in scored)
        yield compare(Question(measure, STEERED, None, group), alone)


def _doubt(job: Record) -> str:
    numbers = job.numbers
    reasons = {
        "another source won": numbers.get("right_source_won") == 0,
        "the decoded envelope fits no better than chance": not numbers["significant"],
        "low confidence": numbers.get("confidence", 1) < LOW_CONFIDENCE,
    }
    listed = "; ".join(reason for reason, holds in reasons.items() if holds)
    return listed or job.cells.get("warnings", "")
