"""Draw the clusters, the features that set them apart, and the candidate models' scores."""

from pathlib import Path
from typing import Any

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.clustering.gaussians import Gaussians
from neurosep.clustering.sweep import imputed
from neurosep.files.pictures import new_figure, save
from neurosep.files.results.reports import Report

_MOST_POINTS = 5000
_MOST_FEATURES = 20
_MOST_NAMED_CLUSTERS = 20
_MARKERS = {"spherical": "o", "diag": "s", "tied": "^", "full": "D", "lowrank": "v"}


def draw(
    path: Path, points: Floats, clusters: Ints, model: Gaussians, contrasts: Floats, report: Report
) -> None:
    """Save a PNG of the clusters on two principal axes, their features, and the criterion by k.

    `points` is (rows, columns), and `clusters` is (rows,). `contrasts` is (k, columns), and gives
    each cluster's difference from the other rows in standard deviations.
    """
    figure = new_figure(16, 5.5)
    left, middle, right = figure.subplots(1, 3, width_ratios=[5, 3, 4])
    _scatter(left, points, clusters, model)
    _features(middle, contrasts, report["columns"])
    _criterion(right, report)
    save(figure, path)


def _scatter(panel: Any, points: Floats, clusters: Ints, model: Gaussians) -> None:
    shown = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]
    points, clusters = imputed(points[shown], model), clusters[shown]
    centre = points.mean(axis=0)
    principal = np.linalg.svd(points - centre, full_matrices=False)[2][:2]
    axes = np.zeros((2, points.shape[1]))
    axes[: len(principal)] = principal
    turn = np.linspace(0, 2 * np.pi, 100)
    for cluster, mean in enumerate(model.means):
        colour = f"C{cluster}"
        members = points[clusters == cluster]
        panel.scatter(*axes @ (members - centre).T, s=10, color=colour, alpha=0.6, linewidths=0)
        variances, directions = np.linalg.eigh(model.projected(cluster, axes))
        ellipse = 2 * directions * np.sqrt(np.abs(variances)) @ [np.cos(turn), np.sin(turn)]
        panel.plot(*(ellipse.T + axes @ (mean - centre)).T, color=colour, label=str(cluster + 1))
    panel.set(
        xlabel="principal axis 1", ylabel="principal axis 2", title="clusters, with 2 SD ellipses"
    )
    if len(model.means) <= _MOST_NAMED_CLUSTERS:
        panel.legend(ncols=1 + len(model.means) // 12)


def _features(panel: Any, contrasts: Floats, names: list[str]) -> None:
    """Show each cluster's most distinctive feature, then each one's second, while there is room."""
    ranked = np.argsort(-np.abs(contrasts), axis=1)[:, :4].T.ravel()
    shown = list(dict.fromkeys(ranked.tolist()))[:_MOST_FEATURES]
    shown.sort(key=lambda column: np.abs(contrasts[:, column]).argmax())
    most = max(1.0, np.abs(contrasts).max())
    k = len(contrasts)
    edges = (0.5, k + 0.5, len(shown) - 0.5, -0.5)
    image = panel.imshow(
        contrasts[:, shown].T, cmap="RdBu_r", vmin=-most, vmax=most, aspect="auto", extent=edges
    )
    panel.set_yticks(range(len(shown)), [names[column][:36] for column in shown])
    ticks = range(1, k + 1, 1 + k // _MOST_NAMED_CLUSTERS)
    panel.set(xticks=ticks, xlabel="cluster", title="what sets the clusters apart")
    panel.figure.colorbar(image, label="SDs from the other rows")


def _criterion(panel: Any, report: Report) -> None:
    alone = {"k": report["k"], "by_family": {report["covariance"]: report["bic"]}}
    candidates = report["candidates"] or [alone]
    for number, (family, marker) in enumerate(_MARKERS.items()):
        curve = {c["k"]: c["by_family"][family] for c in candidates if family in c["by_family"]}
        if curve:
            panel.plot(list(curve), list(curve.values()), f"C{number}{marker}-", label=family)
    best = min(min(candidate["by_family"].values()) for candidate in candidates)
    panel.plot(report["k"], best, "ko", markersize=16, fillstyle="none", label="chosen")
    sizes = [candidate["k"] for candidate in candidates]
    title = f"{report['criterion']} (lower is better)"
    panel.set(xlabel="k", xticks=sizes[:: 1 + len(sizes) // _MOST_NAMED_CLUSTERS], title=title)
    panel.legend()
