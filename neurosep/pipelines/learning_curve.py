"""Measure how a decoder's accuracy grows with the minutes of EEG that it is trained on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from neurosep.arrays import Floats
from neurosep.decoders.interface import Method
from neurosep.decoders.model import Model, cross_validated
from neurosep.decoding.model import TrainingSet
from neurosep.files.results.reports import Report
from neurosep.pipelines import assessment
from neurosep.pipelines.assessment import TrialScore

_LEAST_SECONDS = 20  # This is also the least EEG that `train` accepts.


def learning_curve(
    method: Method,
    model: Model,
    data: TrainingSet,
    score: Callable[[Iterable[Floats]], list[TrialScore]],
    windows: Sequence[float],
) -> Iterator[Report]:
    """Yield a table row for each amount of training data and each window length, smallest first.

    The largest amount uses the cross-validation fits of `model`. The training data are then halved
    repeatedly, and `method` chooses its settings again each time. Every amount is scored on the
    same complete held-out folds.
    """
    folds = data.plan.folds
    seconds = data.plan.inner_frames.sum() / data.rate * (folds - 1) / folds
    shares = [1.0]
    while seconds * shares[0] / 2 >= _LEAST_SECONDS:
        shares.insert(0, shares[0] / 2)
    for share in data.track(shares, "training on less", len(shares)):
        fitted = model
        if share < 1:
            trained = method.train(data.shortened(share))
            fitted = replace(model, method=trained.method, fold_arrays=trained.fold_arrays)
        scored = score(cross_validated(fitted, data))
        correlation, _ = assessment.against_chance(scored, cross_validated=True)
        point = {"minutes": round(seconds * share / 60, 2), "correlation": correlation}
        yield from (point | each for each in assessment.pooled_accuracy(scored, windows))
