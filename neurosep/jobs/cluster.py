"""Run `cluster`, from feature tables to a folder with the clusters, the model and a report."""

from dataclasses import asdict
from pathlib import Path

from neurosep.errors import with_flags
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, describe
from neurosep.files.results.cluster_models import load_cluster_model, save_cluster_model
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.reports import Report, recipe
from neurosep.files.tables.features import FeatureTables
from neurosep.files.tables.numbers import read_table
from neurosep.jobs.common import Outcome, Stopwatch
from neurosep.jobs.production import produce
from neurosep.pipelines.cluster import fit
from neurosep.pipelines.cluster_fit import ClusterSettings
from neurosep.progress import Track


def cluster(
    sources: list[InputFile],
    model_path: Path | None,
    settings: ClusterSettings,
    plot: bool,
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    """Cluster the rows of these tables, by a saved model if one is given, and write the result."""
    watch = Stopwatch()
    if plot:
        require_extra("plot", "--plot")
    inputs = {f"table_{n}": describe(source) for n, source in enumerate(sources, 1)}
    inputs |= {"model": describe(InputFile(model_path))} if model_path else {}

    def work(folder: ResultFolder) -> Report:
        pictures = ["clusters.png"] if plot else []
        folder.claim(["clusters.csv", "model.npz", *pictures], overwrite)
        saved = load_cluster_model(model_path) if model_path else None
        tables = FeatureTables((source, read_table(*source)) for source in sources)
        watch.lap("read")
        found = fit(tables, saved, settings, track)
        tables.write_clusters(folder.staged("clusters.csv"), found.verdicts)
        save_cluster_model(folder.staged("model.npz"), found.model)
        if plot:
            from neurosep.files.pictures.clusters import draw

            points, rows, clusters, contrasts = found.described
            shown = points[rows], clusters[rows], found.model.gaussians, contrasts
            draw(folder.staged("clusters.png"), *shown, found.report)
        watch.lap("cluster")
        reasons = {name: with_flags(why) for name, why in found.report["left_out"].items()}
        return found.report | {"left_out": reasons}

    return produce(
        output, recipe("cluster", inputs, asdict(settings) | {"plot": plot}), work, watch
    )
