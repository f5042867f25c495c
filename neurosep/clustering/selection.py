"""Choosing a table's mixture: the number of clusters, and the form of their covariances."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.clustering import criteria, em, starts
from neurosep.clustering.families import FAMILIES, LOW_RANK
from neurosep.clustering.sweep import Gaussians, assign

MOST_AUTOMATIC = 10
# Starts compete on the first sample, forms and sizes on the second, and one winner meets all rows.
_START_ROWS, _JUDGED_ROWS, _SETTLING_ROWS = 2000, 10_000, 200_000
_ROWS_FOR_A_CLUSTER = 20  # in a sample, where that makes more
_MOST_DENSE_COLUMNS = 150
_LIGHT_SHRINKAGE = 0.25
_FIRST_ITERATIONS = 2
_HEATS = [(6, 8), (2, 40)]  # how many runs go on, and for how many more iterations
_FORMS_CARRIED = 3  # from one k into the next one's race of starts
_RACE_GAIN, _FINAL_GAIN = 1e-4, 1e-6  # in a row's log-likelihood


class Run(NamedTuple):
    options: em.Options
    result: em.Result
    score: float


class Candidate(NamedTuple):
    """The best mixture for one k."""

    options: em.Options
    result: em.Result
    rows: int  # that it was judged on
    bic: float
    criterion: float  # the lowest wins
    by_family: dict[str, float]  # each one's criterion, as far as it ran

    @property
    def k(self) -> int:
        return len(self.result.model.weights)


def sizes_within(points: Floats, first: int, last: int) -> range:
    """Few enough that a cluster does not close in on a single distinct row."""
    distinct = len(em.distinct_rows(points, 3 * last))
    return range(first, max(first, min(last, distinct // 3)) + 1)


def candidates(
    points: Floats, sizes: Sequence[int], covariance: str, seed: int
) -> Iterator[Candidate]:
    """For (rows, d) points. `covariance` is a family's name, or `auto`."""
    if covariance in FAMILIES:
        return (_by_bic(points, k, covariance, seed) for k in sizes)
    return _search(points, sizes, covariance, seed)


def finish(points: Floats, chosen: Candidate, covariance: str, seed: int) -> em.Result:
    """Bring the winner of a search to convergence on every row."""
    if covariance in FAMILIES:
        return chosen.result
    variances = em.column_variances(points)
    model = chosen.result.model
    options = replace(chosen.options, tol=_tolerance(points), least_gain=_FINAL_GAIN)
    if len(points) > _SETTLING_ROWS:
        sample = em.sample_rows(points, _SETTLING_ROWS // 2, 1, np.random.default_rng(seed))
        model = em.converge(sample, model, options, variances).model
        options = replace(options, least_gain=_RACE_GAIN)
    return em.converge(points, model, options, variances)


def refit(points: Floats, k: int, options: em.Options, rng: np.random.Generator) -> Ints:
    """Each row's cluster, in a mixture of this form that is fitted afresh."""
    variances = em.column_variances(points)
    few = em.sample_rows(points, max(_START_ROWS, _ROWS_FOR_A_CLUSTER * k), k, rng)
    partitions = starts.Partitions(few / np.sqrt(variances)).into(k, rng)
    return assign(points, _race(few, partitions, k, [options], variances)[0].result.model).clusters


def _by_bic(points: Floats, k: int, family: str, seed: int) -> Candidate:
    options = em.Options(family, tol=_tolerance(points))
    result = em.fit(points, k, options, np.random.default_rng([seed, k]))
    bic = em.bic(result.log_likelihood, len(points), em.n_parameters(result.model, family))
    return Candidate(options, result, len(points), bic, bic, {family: bic})


def _search(
    points: Floats, sizes: Sequence[int], covariance: str, seed: int
) -> Iterator[Candidate]:
    """For each k, the starts race under the likeliest forms, and then all forms from the winner."""
    rng = np.random.default_rng(seed)
    least = _ROWS_FOR_A_CLUSTER * max(sizes)
    judged = em.sample_rows(points, max(_JUDGED_ROWS, least), max(sizes), rng)
    few = em.sample_rows(judged, max(_START_ROWS, least), max(sizes), rng)
    variances = em.column_variances(judged)
    partitions = starts.Partitions(few / np.sqrt(variances))
    hopeless: list[em.Options] = []
    for k in sizes:
        rng = np.random.default_rng([seed, k])
        forms = _forms(few, k) if covariance == "auto" else [em.Options(covariance)]
        likely = [form for form in forms if form not in hopeless] or forms
        first = _race(few, partitions.into(k, rng), k, likely, variances)

        proposed = [assign(judged, first[0].result.model).clusters]
        if len(judged) > len(few):  # then the few may have missed a rare group
            proposed.append(starts.k_means(judged / np.sqrt(variances), k, rng)[0])
        if covariance == "auto":
            forms = _forms(judged, k)
        runs = _race(judged, proposed, k, forms, variances)
        if len(judged) == len(few):
            runs = sorted(first + runs, key=lambda run: run.score)

        if k > 1:
            hopeless = list(dict.fromkeys(run.options for run in runs))[_FORMS_CARRIED:]
        yield _candidate(judged, runs)


def _forms(points: Floats, k: int) -> list[em.Options]:
    """Those that this many rows could support."""
    rows, d = points.shape
    forms = [em.Options(name) for name in ("spherical", "diag")]
    if d <= _MOST_DENSE_COLUMNS and rows >= 3 * d:
        forms.append(em.Options("tied"))
        if k > 1 and rows >= k * d:
            forms.append(em.Options("full"))
        if k > 1 and rows >= 5 * k * d:
            forms.append(em.Options("full", shrinkage=_LIGHT_SHRINKAGE))
    return [*forms, em.Options(LOW_RANK)]


def _race(
    points: Floats, partitions: list[Ints], k: int, forms: list[em.Options], variances: Floats
) -> list[Run]:
    """Every form from every partition, the best first. Only the leaders are run to the end."""

    def advanced(form: em.Options, model: Gaussians, iterations: int) -> Run:
        brief = replace(form, max_iter=iterations, least_gain=_RACE_GAIN)
        result = em.converge(points, model, brief, variances)
        return Run(form, result, criteria.of_form(result, form, len(points)))

    runs = [
        advanced(form, em.start(points, labels, k, form, variances), _FIRST_ITERATIONS)
        for labels, form in product(partitions, forms)
    ]
    for leaders, iterations in _HEATS:
        runs.sort(key=lambda run: run.score)
        runs[:leaders] = [
            run if run.result.converged else advanced(run.options, run.result.model, iterations)
            for run in runs[:leaders]
        ]
    return sorted(runs, key=lambda run: run.score)


def _candidate(points: Floats, runs: list[Run]) -> Candidate:
    options, result, score = runs[0]
    parameters = em.n_parameters(result.model, options.covariance_type)
    bic = em.bic(result.log_likelihood, len(points), parameters)
    surcharge = criteria.surcharge(points, result.model)
    by_family = {run.options.covariance_type: run.score + surcharge for run in reversed(runs)}
    return Candidate(options, result, len(points), bic, score + surcharge, by_family)


def _tolerance(points: Floats) -> float:
    """Nothing is learnt by moving a mean further than a hundredth of its standard error."""
    return float(0.01 / np.sqrt(len(points)))
