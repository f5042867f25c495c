from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from neurosep.cli import options
from neurosep.cli.running import Report, aligned, run
from neurosep.jobs.common import Outcome, Track, folder_of
from neurosep.jobs.requests import taken

_SET_BY_MODEL = ("k", "covariance", "columns", "exclude", "log", "standardise")
_MOST_SHOWN = 15


def _size(context: click.Context, param: click.Parameter, text: str | None) -> int | str | None:
    if text is None or text.lower() == "auto":
        return text and "auto"
    return click.IntRange(1, 1000)(text, param, context)


@click.command("cluster", short_help="Cluster the rows of feature tables by EM.")
@click.argument("tables", nargs=-1, required=True, type=options.PATH)
@click.option("-k", callback=_size, metavar="N|auto", help="Clusters; auto tries 1 to 10, by BIC.")
@click.option(
    "--model", type=options.PATH, metavar="FILE", help="Assign rows with a saved model.npz."
)
@click.option("--labels", metavar="COLUMN", help="Known classes, to score the clusters against.")
@click.option("--columns", multiple=True, metavar="LIST", help="Use just these, as in f0,mfcc*.")
@click.option("--exclude", multiple=True, metavar="LIST", help="Leave these out.")
@click.option(
    "--covariance", type=options.choice("full", "tied", "diag", "spherical"), help="[default: full]"
)
@click.option(
    "--log/--no-log", default=True, help="Take logs of skewed positive columns.  [default: on]"
)
@click.option("--standardise/--no-standardise", default=True, help="[default: on]")
@click.option(
    "-o", "--output", type=options.PATH, metavar="DIR", help="[default: clustered/<folder>/<table>]"
)
@options.seed
@options.plot
@options.overwrite
@options.printing
def command(
    tables: tuple[Path, ...], model: Path | None, output: Path | None, overwrite: bool, **flags: Any
) -> int:
    """Fit a Gaussian mixture to the numeric features of TABLES, which share their columns."""
    source = click.get_current_context().get_parameter_source
    if model and (clash := [n for n in _SET_BY_MODEL if source(n) is ParameterSource.COMMANDLINE]):
        raise click.UsageError(f"the saved --model already sets {clash[0]}")
    if not model and flags["k"] is None:
        raise click.UsageError("give -k N, -k auto or --model")
    name = tables[0].stem + f"_and_{len(tables) - 1}_more" * (len(tables) > 1)
    folder = output or "clustered" / folder_of(tables[0]) / name

    def job(track: Track) -> Outcome:
        from neurosep.jobs.cluster import ClusterSettings, cluster

        return cluster(list(tables), model, taken(ClusterSettings, flags), folder, overwrite, track)

    return run(job, _describe, folder, flags)


def _describe(report: Report) -> Iterator[str]:
    yield from _features(report)
    if len(report["candidates"]) > 1:
        yield from ["", *_candidates(report)]
    yield from ["", *_clusters(report)]
    if "ari" in report:
        yield from ["", *_agreement(report)]


def _features(report: Report) -> Iterator[str]:
    count, scaled = len(report["columns"]), ", standardised" * report["standardised"]
    yield f"{report['rows_used']:,} of {report['rows']:,} rows, {count} feature(s){scaled}"
    for reason in dict.fromkeys(report["left_out"].values()):
        names = [name for name, why in report["left_out"].items() if why == reason]
        yield f"left out {_some(names)} ({reason})"
    if report["log_scaled"]:
        yield f"took logs of {_some(report['log_scaled'])}"


def _candidates(report: Report) -> list[str]:
    rows = [
        (c["k"], f"{c['bic']:.1f}", "<" * (c["k"] == report["k"])) for c in report["candidates"]
    ]
    return aligned([("k", "BIC", ""), *rows])


def _clusters(report: Report) -> Iterator[str]:
    columns, numbers = report["columns"], range(1, report["k"] + 1)
    yield "k = {k}, {covariance} covariances, BIC {bic:.1f}; sizes and means:".format_map(report)
    means = [
        [name, *(f"{mean[i]:.5g}" if mean else "-" for mean in report["means"])]
        for i, name in enumerate(columns[:_MOST_SHOWN])
    ]
    yield from aligned([["cluster", *numbers], ["rows", *report["sizes"]], *means])
    if len(columns) > _MOST_SHOWN:
        yield f"  and {len(columns) - _MOST_SHOWN} more features, in report.json"


def _agreement(report: Report) -> Iterator[str]:
    yield f"accuracy {report['accuracy']:.3f}, adjusted Rand index {report['ari']:.3f}"
    header = ["class \\ cluster", *range(1, report["k"] + 1), "precision", "recall"]
    classes = [
        [name, *counts, *(f"{report[score][name]:.3f}" for score in ("precision", "recall"))]
        for name, counts in report["confusion"].items()
    ]
    yield from aligned([header, *classes])


def _some(names: list[str]) -> str:
    return ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)
