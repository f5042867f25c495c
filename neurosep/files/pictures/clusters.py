"""The clusters on two principal axes, and the BIC of each candidate."""

from pathlib import Path

import numpy as np

from neurosep.arrays import Floats, Ints
from neurosep.clustering.sweep import Gaussians
from neurosep.files.pictures import new_figure, save

_MOST_POINTS = 5000


def draw(
    path: Path, points: Floats, clusters: Ints, model: Gaussians, bics: dict[int, float]
) -> None:
    shown = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]
    centre, axes = points[shown].mean(axis=0), np.zeros((2, points.shape[1]))
    principal = np.linalg.svd(points[shown] - centre, full_matrices=False)[2][:2]
    axes[: len(principal)] = principal
    figure = new_figure(11, 5)
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    turn = np.linspace(0, 2 * np.pi, 100)
    for cluster, (_, mean, covariance) in enumerate(zip(*model, strict=True)):
        colour, members = f"C{cluster}", points[shown[clusters[shown] == cluster]]
        left.scatter(*axes @ (members - centre).T, s=10, color=colour, alpha=0.6, linewidths=0)
        projected = (axes * covariance if covariance.ndim == 1 else axes @ covariance) @ axes.T
        variances, directions = np.linalg.eigh(projected)
        ellipse = 2 * directions * np.sqrt(np.abs(variances)) @ [np.cos(turn), np.sin(turn)]
        left.plot(*(ellipse.T + axes @ (mean - centre)).T, color=colour, label=str(cluster + 1))
    left.set(
        xlabel="principal axis 1", ylabel="principal axis 2", title="clusters, with 2 SD ellipses"
    )
    left.legend(ncols=1 + len(model.weights) // 12)
    right.plot(list(bics), list(bics.values()), "o-")
    right.set(xlabel="k", xticks=list(bics), title="BIC (lower is better)")
    save(figure, path)
