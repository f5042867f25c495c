"""Choosing a table's mixture: the number of clusters, and the form of their covariances."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats, Ints
from neurosep.clustering import criteria, em, outlying, starts
from neurosep.clustering.families import FAMILIES, LOW_RANK
from neurosep.clustering.gaussians import Gaussians
from neurosep.clustering.hurdles import LEAST_GROUP
from neurosep.clustering.sweep import assign

MOST_AUTOMATIC = 10  # a user who expects more gives a range
# Starts compete on the first sample, forms and sizes on the second, and one winner meets all rows.
_START_ROWS, _JUDGED_ROWS, _SETTLING_ROWS = 2000, 10_000, 200_000
_ROWS_FOR_A_CLUSTER = 20  # in a sample, where that makes more
_MOST_DENSE_COLUMNS = 150  # past it, full matrices are slow and poorly known
_LIGHT_SHRINKAGE = 0.25  # for clusters that have the rows to show their own shapes
_SAMPLING_MOVE = 0.03  # in SDs; so much is the error of the sample, and one step mends it
_FIRST_ITERATIONS = 2  # only to rank the starts
_HEATS = [(6, 8), (2, 40)]  # how many runs go on, and for how many more iterations
_FORMS_CARRIED = 3  # from one k into the next one's race of starts
_GROUPS_TRIED = 8  # for a cluster of their own, the largest first
_CLEARLY_BETTER = 6  # in the criterion; a difference of this much in BIC is strong evidence
_RACE_GAIN, _FINAL_GAIN = 1e-4, 1e-6  # in a row's log-likelihood

Proposer = Callable[[em.Sample, Gaussians, Ints], list[Flags]]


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


def finish(points: Floats, chosen: Candidate, seed: int) -> em.Result:
    """Bring the winner of a search to convergence on every row."""
    bulk, model = chosen.options.bulk, chosen.result.model
    variances = bulk.variances if bulk else em.column_variances(points)
    # Nothing is learnt by moving a mean by less than a hundredth of its standard error.
    options = replace(chosen.options, tol=0.01 / len(points) ** 0.5, least_gain=_FINAL_GAIN)
    if len(points) <= _SETTLING_ROWS:
        return em.converge(points, model, options, variances)

    sample = em.sample_rows(points, _SETTLING_ROWS // 2, 1, np.random.default_rng(seed))
    settled = em.converge(sample, model, options, variances)
    sums, _ = em.expect(points, settled.model, options, variances)
    model = em.improved(settled.model, sums, options, variances)
    if settled.converged and em.move(settled.model, model, variances) < _SAMPLING_MOVE:
        return settled._replace(model=model)
    return em.converge(points, model, replace(options, least_gain=_RACE_GAIN), variances)


def candidates(
    points: Floats, sizes: Sequence[int], asked: em.Options, seed: int
) -> Iterator[Candidate]:
    """Yield the best mixture of (rows, d) points for each k. The covariance type may be `auto`.

    For each k, the starts race under the likeliest forms, and then all forms from the winner.
    """
    rng = np.random.default_rng(seed)
    least = _ROWS_FOR_A_CLUSTER * max(sizes)
    judged = em.sample_rows(points, max(_JUDGED_ROWS, least), max(sizes), rng)
    few = em.sample_rows(judged, max(_START_ROWS, least), max(sizes), rng)
    variances = asked.bulk.variances if asked.bulk else em.column_variances(judged)
    small = em.Sample.of(few, variances, asked.bulk)
    large = em.Sample.of(judged, variances, asked.bulk) if len(judged) > len(few) else small
    partitions = starts.Partitions(small.whole / np.sqrt(variances))
    hopeless: list[em.Options] = []
    for k in sizes:
        rng = np.random.default_rng([seed, k])
        forms = _forms(few, k, asked)
        likely = [form for form in forms if form not in hopeless] or forms
        first = _race(small, partitions.into(k, rng), k, likely)
        if k > 1:
            first = _regrouped(small, first, [first[0].options], partial(_halves, rng))

        proposed = [assign(judged, first[0].result.model).clusters]
        if len(judged) > len(few):  # then the few may have missed a rare group
            proposed.append(starts.k_means(large.whole / np.sqrt(variances), k, rng)[0])
        runs = _race(large, proposed, k, _forms(judged, k, asked))
        if len(judged) == len(few):
            runs = sorted(first + runs, key=lambda run: run.score)

        if k > 1 and asked.bulk:
            runs = _regrouped(large, runs, _forms(judged, k, asked), _agreeing)
        if k > 1:
            hopeless = list(dict.fromkeys(run.options for run in runs))[_FORMS_CARRIED:]
        yield _candidate(judged, runs, asked)


def _forms(points: Floats, k: int, asked: em.Options) -> list[em.Options]:
    """For `auto`, those that this many rows could support."""
    if asked.covariance_type != "auto":
        return [asked]
    rows, d = points.shape
    form = {name: replace(asked, covariance_type=name) for name in [*FAMILIES, LOW_RANK]}
    forms = [form["spherical"], form["diag"]]
    if d <= _MOST_DENSE_COLUMNS and rows >= 3 * d:
        forms.append(form["tied"])
        if k > 1 and rows >= k * d:
            forms.append(form["full"])
        if k > 1 and rows >= 5 * k * d:
            forms.append(replace(form["full"], shrinkage=_LIGHT_SHRINKAGE))
    return [*forms, form[LOW_RANK]]


def _race(sample: em.Sample, partitions: list[Ints], k: int, forms: list[em.Options]) -> list[Run]:
    """Every form from every partition, the best first. Only the leaders are run to the end."""
    points, variances = sample.points, sample.variances

    def advanced(form: em.Options, model: Gaussians, iterations: int) -> Run:
        brief = replace(form, max_iter=iterations, least_gain=_RACE_GAIN)
        result = em.converge(points, model, brief, variances)
        return Run(form, result, criteria.of_form(result, form, len(points)))

    runs = [
        advanced(form, sample.start(labels, k, form), _FIRST_ITERATIONS)
        for labels, form in product(partitions, forms)
    ]
    for leaders, iterations in _HEATS:
        runs.sort(key=lambda run: run.score)
        runs[:leaders] = [
            run if run.result.converged else advanced(run.options, run.result.model, iterations)
            for run in runs[:leaders]
        ]
    return sorted(runs, key=lambda run: run.score)


def _regrouped(
    sample: em.Sample, runs: list[Run], forms: list[em.Options], propose: Proposer
) -> list[Run]:
    """Offer the winner's least needed cluster to each proposed group, for as long as that helps."""
    model = runs[0].result.model
    k = len(model.weights)
    shares = em.responsibilities(sample.points, model)
    without = [shares * (np.arange(k) != cluster) for cluster in range(k)]
    spare = int(np.argmax([np.log(x.sum(axis=1) / x.sum()).sum() for x in without]))
    labels = without[spare].argmax(axis=1)
    partitions = [np.where(rows, spare, labels) for rows in propose(sample, model, labels)]
    tried = sorted(runs + _race(sample, partitions, k, forms), key=lambda run: run.score)
    has_helped = tried[0].score < runs[0].score - _CLEARLY_BETTER
    return _regrouped(sample, tried, forms, propose) if has_helped else runs


def _halves(rng: np.random.Generator, sample: em.Sample, _: Gaussians, labels: Ints) -> list[Flags]:
    """Propose parts of the largest cluster, which may hold two groups."""
    rows = np.flatnonzero(labels == np.bincount(labels).argmax())
    if len(rows) < 2 * LEAST_GROUP or not np.ptp(sample.whole[rows], axis=0).any():
        return []
    splits = starts.Partitions(sample.whole[rows] / np.sqrt(sample.variances)).into(2, rng)
    return [np.isin(np.arange(len(labels)), rows[split > 0]) for split in splits]


def _agreeing(sample: em.Sample, model: Gaussians, labels: Ints) -> list[Flags]:
    """Propose rows that agree on a value which lies apart. The starts do not see such values."""
    groups, rest = [], sample.points
    if model.hurdles:
        rest, outcomes = model.hurdles.split(rest)
        groups += list(outcomes[np.flatnonzero(model.hurdles.is_apart)] > 0)
    groups += list(outlying.unexplained(rest, model)[1].T)
    distinct = {rows.tobytes(): rows for rows in groups if rows.sum() >= LEAST_GROUP}
    return sorted(distinct.values(), key=np.count_nonzero)[-_GROUPS_TRIED:]


def _candidate(points: Floats, runs: list[Run], asked: em.Options) -> Candidate:
    options, result, score = runs[0]
    family, model = options.covariance_type, result.model
    parameters = em.n_parameters(model, family)
    placed = outlying.place(points.copy(), model, screen=asked.bulk is not None)
    bic = em.bic(placed.found.log_densities.mean(), len(points), parameters)
    if asked.covariance_type in FAMILIES:
        score = em.bic(result.log_likelihood, len(points), parameters)
        return Candidate(options, result, len(points), bic, score, {family: score})
    surcharge = criteria.surcharge(points, model)
    by_family = {run.options.covariance_type: run.score + surcharge for run in reversed(runs)}
    return Candidate(options, result, len(points), bic, score + surcharge, by_family)
