"""Scale a table's values for clustering, and detect a column that is in the wrong unit."""

from typing import NamedTuple

import numpy as np

from neurosep.arrays import Flags, Floats, standardised
from neurosep.clustering import em
from neurosep.clustering.columns import without_far_values
from neurosep.clustering.gaussians import Gaussians
from neurosep.clustering.hurdles import LEAST_GROUP, Hurdles

_SAMPLED_ROWS = 20_000
_NO_LOGARITHM = -30.0  # In a logged column, zero gets this value and negative numbers get less.
_ANOTHER_UNIT = 20  # Talkers and gains differ by less than this factor, and most units by more.


class Scaling(NamedTuple):
    """A Scaling says whether to take each column's logarithm, and how to centre and scale it.

    Each field has one entry for each column.
    """

    logged: Flags
    centres: Floats
    scales: Floats

    def apply(self, values: Floats) -> Floats:
        """Scale (rows, columns) values in place, as the table may be large, and return them."""
        for x, is_logged, centre, scale in zip(values.T, *self, strict=True):
            has_no_log = np.flatnonzero(is_logged & (x <= 0))
            stand_ins = _NO_LOGARITHM - np.log1p(-x[has_no_log])
            if is_logged:
                np.log(x, out=x, where=x > 0)
            x[:] = (x - centre) / scale
            x[has_no_log] = stand_ins
        return values


def learn(
    values: Floats, *, screen: bool, log: bool, standardise: bool, is_k_given: bool
) -> tuple[Scaling, em.Options]:
    """Return the scaling of (rows, columns) values, and the EM options for the scaled values.

    With `screen`, point masses (values that many rows share) and far values are ignored when the
    logarithms and the scales are chosen.
    """
    sample = em.sample_rows(values, _SAMPLED_ROWS, 1, np.random.default_rng(0))
    hurdles = Hurdles.find(sample, is_k_given) if screen else None
    columns = (hurdles.split(sample)[0] if hurdles else sample).T
    described = np.array([_describe(column, screen, log) for column in columns])
    logged, means, sds, steps, lowest, highest = described.T
    scaling = Scaling(logged > 0, means * standardise, sds**standardise)
    if hurdles:
        scaled = scaling.apply(np.repeat(hurdles.values[:, None], len(columns), axis=1))
        hurdles = hurdles._replace(values=scaled[np.arange(len(scaled)), hurdles.columns])
    # The margins allow for the rows that were not sampled.
    ends = (np.array([lowest - 2 * sds, highest + 2 * sds]) - scaling.centres) / scaling.scales
    bulk = em.Bulk((sds / scaling.scales) ** 2, ends[0], ends[1], hurdles) if screen else None
    # With this floor on its variance, no cluster gives a rounded value a probability over 1.
    return scaling, em.Options(blur=tuple((steps / sds) ** 2 / (2 * np.pi)), bulk=bulk)


def column_in_another_unit(values: Floats, scaling: Scaling, model: Gaussians) -> int | None:
    """Return the index of a column whose values are far larger or smaller than any cluster's.

    `values` is (rows, columns), and is not yet scaled. Return None if there is no such column. Each
    distinct value counts once, so that missing-value codes do not decide the result.
    """
    means = model.means * scaling.scales + scaling.centres
    spreads = model.deviations() * scaling.scales
    sizes = np.hypot(means, spreads)
    sizes[:, scaling.logged] = np.exp(means[:, scaling.logged])
    spreads = np.where(scaling.logged, spreads * sizes, spreads)
    size, spread = np.full((2, len(values.T)), np.nan)
    for place, column in enumerate(values[:: len(values) // _SAMPLED_ROWS + 1].T):
        if len(x := np.unique(em.present(column))) > LEAST_GROUP:
            size[place], spread[place] = np.sort(np.abs([x, x - np.median(x)]))[:, 2 * len(x) // 3]
    narrowing = spread / spreads.min(axis=0)
    # Rows that are alike, as the frames of a steady note are, are narrow in every column.
    usual = min(1, np.nan_to_num(np.median(narrowing), nan=1)) if len(narrowing) > 1 else 1
    is_smaller = (_ANOTHER_UNIT * size < sizes.min(axis=0)) & (_ANOTHER_UNIT * narrowing < usual)
    is_other = is_smaller | (size > _ANOTHER_UNIT * sizes.max(axis=0))
    return int(is_other.argmax()) if is_other.any() else None


def _describe(column: Floats, screen: bool, log: bool) -> tuple[float, ...]:
    """Return whether to take a column's logarithm, followed by statistics of its usual values.

    The statistics are the mean, the SD, the median step between values, the minimum and the
    maximum.
    """
    x = without_far_values(column) if screen else em.present(column)
    positive, is_logged = x[x > 0], False
    if log and len(positive) and np.mean(standardised(positive) ** 3) > 1:
        # An isolated zero is a mistake. But if there are several ones too, the column holds counts.
        lone = min(LEAST_GROUP - 1, len(x) // 50) * screen
        if is_logged := x.min() > 0 or np.sum(x <= positive.min()) <= lone + 1:
            x = without_far_values(np.log(positive), False) if screen else np.log(positive)
    if len(values := np.unique(x)) < 2:
        return is_logged, values.sum(), 1, 0, values.sum(), values.sum()
    step = np.quantile(np.diff(values), 0.5, method="lower")
    return is_logged, x.mean(), x.std(), float(step), values[0], values[-1]
