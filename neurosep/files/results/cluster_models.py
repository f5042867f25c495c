"""Save and load `model.npz`, the file in which `cluster` keeps a fitted model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurosep.clustering.families import FAMILIES, LOW_RANK
from neurosep.clustering.gaussians import Gaussians
from neurosep.clustering.hurdles import Hurdles
from neurosep.clustering.scaling import Scaling
from neurosep.errors import InputError
from neurosep.files.results.models import opened_model, save_model

_KIND = "cluster model"


class ClusterModel(NamedTuple):
    """A ClusterModel holds everything that is needed to assign new rows to the fitted clusters."""

    columns: list[str]
    scaling: Scaling
    covariance: str
    gaussians: Gaussians  # fitted to the scaled columns
    marks: list[list[float]]  # for each column, the codes that stand for a missing value


def save_cluster_model(path: Path, model: ClusterModel) -> None:
    """Save a cluster model as an `.npz` file in the current format."""
    arrays = model.scaling._asdict() | model.gaussians._asdict()
    if hurdles := arrays.pop("hurdles"):
        arrays |= {f"shared_{name}": part for name, part in hurdles._asdict().items()}
    if model.gaussians.loadings is None:
        del arrays["loadings"]
    details = {"columns": model.columns, "covariance": model.covariance, "marks": model.marks}
    save_model(path, _KIND, arrays, details)


def load_cluster_model(path: Path) -> ClusterModel:
    """Load a cluster model of any format so far, or raise InputError if it is damaged."""
    with opened_model(path, _KIND) as (arrays, details):
        scaling = Scaling(*(arrays[name] for name in Scaling._fields))
        is_low_rank = details["covariance"] == LOW_RANK
        parts = [arrays["weights"], arrays["means"], arrays["covariances"]]
        gaussians = Gaussians(
            parts[0], parts[1], parts[2], arrays["loadings"] if is_low_rank else None
        )
        k, d = len(gaussians.weights), len(details["columns"])
        spread = (k, d) if is_low_rank or FAMILIES[details["covariance"]].diagonal else (k, d, d)
        fits = [x.shape for x in (*scaling, *parts)] == [(d,), (d,), (d,), (k,), (k, d), spread]
        if not fits or (is_low_rank and arrays["loadings"].shape[:-1] != (d,)):
            raise InputError(
                "The model is damaged, as its arrays do not match its columns. Restore it from a "
                "copy, or fit it again."
            )
        covariances = gaussians.covariances
        variances = covariances if covariances.ndim == 2 else np.linalg.eigvalsh(covariances)
        if min(scaling.scales.min(), variances.min()) <= 0 or not gaussians.weights.min() >= 0:
            raise InputError(
                "The model is damaged, as a scale, variance or weight is not positive. Restore "
                "it from a copy, or fit it again."
            )
        if "shared_values" in arrays:
            gaussians = gaussians._replace(hurdles=_read_hurdles(arrays, k, d))
        scaling = scaling._replace(logged=scaling.logged.astype(bool))
        names = list(map(str, details["columns"]))
        by_column = zip(names, details.get("marks", [[]] * d), strict=True)
        marks = [list(map(float, own)) for _, own in by_column]
        return ClusterModel(names, scaling, details["covariance"], gaussians, marks)


def _read_hurdles(arrays: dict[str, np.ndarray], k: int, d: int) -> Hurdles:
    hurdles = Hurdles(*(arrays[f"shared_{name}"] for name in Hurdles._fields))
    count = len(hurdles.values)
    has_shapes = [part.shape for part in hurdles] == [*4 * [(count,)], (k, 2 * count)]
    if not (has_shapes and np.isin(hurdles.columns, range(d)).all()):
        raise InputError(
            "The model is damaged, as its point masses (values that many rows share) do not "
            "match its columns. Restore it from a copy, or fit it again."
        )
    return hurdles._replace(columns=hurdles.columns.astype(int), is_apart=hurdles.is_apart > 0)
