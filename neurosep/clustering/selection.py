"""Search for a table's best mixture, over the number of clusters and the form of covariance.

A form is a covariance family together with its amount of shrinkage. In a race, many short runs of
EM start together, and only the best of them are continued.
"""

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

MOST_AUTOMATIC = 10  # "auto" tries up to this many clusters. A user who expects more gives a range.
# Starts are compared on a sample of the first size, and forms and values of k on one of the second.
# Only the winner is fitted to all rows. Above the third size, it first converges on a sample.
_START_ROWS, _JUDGED_ROWS, _SETTLING_ROWS = 2000, 10_000, 200_000
_ROWS_FOR_A_CLUSTER = 20  # A sample is enlarged if need be, to have this many rows for a cluster.
_MOST_DENSE_COLUMNS = 150  # With more columns, full matrices are slow and poorly estimated.
_LIGHT_SHRINKAGE = 0.25  # This suits clusters that have enough rows to show their own shapes.
_SAMPLING_MOVE = 0.03  # A move of this many SDs is sampling error, which one EM step corrects.
_FIRST_ITERATIONS = 2  # These iterations serve only to rank the starts.
_HEATS = [(6, 8), (2, 40)]  # In each round, this many runs go on for this many more iterations.
_FORMS_CARRIED = 3  # This many of the best forms for one k are used to compare the next k's starts.
_GROUPS_TRIED = 8  # This many of the largest groups are offered a cluster of their own.
CLEARLY_BETTER = 6  # A difference of this much in BIC is strong evidence.
_RACE_GAIN, _FINAL_GAIN = 1e-4, 1e-6  # A run ends if the mean log-likelihood changes by less.

Proposer = Callable[[em.Sample, Gaussians, Ints], list[Flags]]


class Run(NamedTuple):
    """A Run holds the form, the result and the score of one run of EM. A lower score is better."""

    options: em.Options
    result: em.Result
    score: float


class Candidate(NamedTuple):
    """A Candidate holds the best mixture that was found for one number of clusters."""

    options: em.Options
    result: em.Result
    rows: int  # the number of rows that it was judged on
    bic: float
    criterion: float  # the lowest wins
    by_family: dict[str, float]  # each family's best criterion, even if its run was cut short

    @property
    def k(self) -> int:
        """Return the number of clusters."""
        return len(self.result.model.weights)


def sizes_within(points: Floats, first: int, last: int) -> range:
    """Return the numbers of clusters to try, from `first` to at most `last`.

    The range ends early unless there are three distinct rows for each cluster, so that no cluster
    collapses onto a single row. It always includes `first`.
    """
    distinct = len(em.distinct_rows(points, 3 * last))
    return range(first, max(first, min(last, distinct // 3)) + 1)


def finish(points: Floats, chosen: Candidate, seed: int) -> em.Result:
    """Run EM on all the rows, from the winner of a search, until it converges."""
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
    """Yield the best mixture of (rows, d) points for each number of clusters in `sizes`.

    The covariance type in `asked` may be "auto". For each k, the starts are first compared under
    the most promising forms. All forms are then compared from the best start.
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
        if len(judged) > len(few):  # The smaller sample may have missed a rare group.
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
    """Return the form that was asked for or, for "auto", the forms that the rows can support."""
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
    """Run EM for every form from every partition, and return the runs with the best first.

    Only the leading runs are continued beyond the first few iterations.
    """
    points, variances = sample.points, sample.variances

    def advanced(form: em.Options, model: Gaussians, iterations: int) -> Run:
        """Run at most this many more iterations of EM from the model, and score the result."""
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
    """Move the best run's least needed cluster to each proposed group, for as long as it helps."""
    model = runs[0].result.model
    k = len(model.weights)
    shares = em.responsibilities(sample.points, model)
    without = [shares * (np.arange(k) != cluster) for cluster in range(k)]
    spare = int(np.argmax([np.log(x.sum(axis=1) / x.sum()).sum() for x in without]))
    labels = without[spare].argmax(axis=1)
    partitions = [np.where(rows, spare, labels) for rows in propose(sample, model, labels)]
    tried = sorted(runs + _race(sample, partitions, k, forms), key=lambda run: run.score)
    has_helped = tried[0].score < runs[0].score - CLEARLY_BETTER
    return _regrouped(sample, tried, forms, propose) if has_helped else runs


def _halves(rng: np.random.Generator, sample: em.Sample, _: Gaussians, labels: Ints) -> list[Flags]:
    """Propose ways to split the largest cluster, which may hold two groups, as masks of rows."""
    rows = np.flatnonzero(labels == np.bincount(labels).argmax())
    if len(rows) < 2 * LEAST_GROUP or not np.ptp(sample.whole[rows], axis=0).any():
        return []
    splits = starts.Partitions(sample.whole[rows] / np.sqrt(sample.variances)).into(2, rng)
    return [np.isin(np.arange(len(labels)), rows[split > 0]) for split in splits]


def _agreeing(sample: em.Sample, model: Gaussians, labels: Ints) -> list[Flags]:
    """Propose groups of rows that agree on a value which lies apart from the rest of its column.

    The starts cannot find these groups, because such values are hidden from them.
    """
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
