import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from neurosep.cli import options
from neurosep.cli.running import Report, aligned, run
from neurosep.files.inputs import InputFile
from neurosep.files.tables.numerals import readings
from neurosep.jobs.common import Outcome, folder_of
from neurosep.jobs.requests import taken
from neurosep.progress import Track

_SET_BY_MODEL = ("k", "covariance", "columns", "exclude", "log", "standardise")
_MOST_MEANS_SHOWN = 8


def _size(context: click.Context, param: click.Parameter, text: str | None) -> int | str | None:
    if text is None or text.lower() == "auto":
        return text and "auto"
    count = click.IntRange(1, 1000)
    if not (ends := re.fullmatch(r"\s*(\d+)\s*[-–:]\s*(\d+)\s*", text)):
        return count(text, param, context)
    first, last = (count(end, param, context) for end in ends.groups())
    if first > last:
        raise click.BadParameter(f"give the smaller first, as in {last}-{first}.")
    return f"{first}-{last}"


def _codes(
    context: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> tuple[tuple[str, float], ...]:
    codes = []
    for text in texts:
        columns, _, code = text.rpartition("=")
        if len(numbers := set(readings(code).values())) != 1:
            raise click.BadParameter(f"give one number, as in -999 or pitch=0, and not {text!r}.")
        codes.append((columns.strip(), options.Number().convert(numbers.pop(), param, context)))
    return tuple(codes)


@click.command("cluster", short_help="Cluster the rows of feature tables by EM.")
@click.argument("tables", nargs=-1, required=True, type=options.SOURCE)
@click.option(
    "-k", callback=_size, metavar="N|N-M|auto", help="Clusters, or a range; auto is 1-10."
)
@click.option(
    "--model", type=options.PATH, metavar="FILE", help="Assign rows with a saved model.npz."
)
@click.option("--labels", metavar="COLUMN", help="Known classes, to score the clusters against.")
@click.option("--columns", multiple=True, metavar="LIST", help="Use just these, as in f0,mfcc*.")
@click.option("--exclude", multiple=True, metavar="LIST", help="Leave these out.")
@click.option(
    "--missing",
    multiple=True,
    callback=_codes,
    metavar="[COLUMN=]VALUE",
    help="A number that stands for a missing value, in every column or in the named ones, as in "
    "-999 or f0,jitter*=0. Repeat the flag for each code.",
)
@click.option(
    "--covariance",
    type=options.choice("auto", "full", "tied", "diag", "spherical", "lowrank"),
    help="[default: auto]",
)
@click.option(
    "--log/--no-log", default=True, help="Take logs of skewed positive columns.  [default: on]"
)
@click.option("--standardise/--no-standardise", default=True, help="[default: on]")
@click.option(
    "--screen/--no-screen",
    default=True,
    help="Leave out lone values that no cluster explains, allow for values that many rows share, "
    "and refuse a column in another unit than --model's."
    "  [default: on]",
)
@click.option("--stability", is_flag=True, help="Refit on resamples, to see how clusters hold.")
@click.option(
    "-o", "--output", type=options.PATH, metavar="DIR", help="[default: clustered/<folder>/<table>]"
)
@options.seed
@options.plot
@options.overwrite
@options.printing
def command(
    tables: tuple[InputFile, ...],
    model: Path | None,
    output: Path | None,
    overwrite: bool,
    **flags: Any,
) -> int:
    """Fit a Gaussian mixture to the numeric features of TABLES, which share their columns."""
    source = click.get_current_context().get_parameter_source
    if model and (clash := [n for n in _SET_BY_MODEL if source(n) is ParameterSource.COMMANDLINE]):
        raise click.UsageError(f"the saved --model already sets {clash[0]}")
    if model and flags["stability"]:
        raise click.UsageError("--stability refits, so it needs -k and not --model")
    if not model and flags["k"] is None:
        raise click.UsageError("give -k N, -k auto or --model")
    path, sheet = tables[0]
    name = "_".join(filter(None, [path.stem, sheet.replace("/", "_")]))
    if len(tables) > 1:
        name += f"_and_{len(tables) - 1}_more"
    folder = output or "clustered" / folder_of(path) / name

    def job(track: Track) -> Outcome:
        from neurosep.jobs.cluster import cluster
        from neurosep.pipelines.cluster_fit import ClusterSettings

        settings = taken(ClusterSettings, flags)
        return cluster(list(tables), model, settings, flags["plot"], folder, overwrite, track)

    return run(job, _describe, folder, flags)


def _describe(report: Report) -> Iterator[str]:
    yield from _features(report)
    if len(report["candidates"]) > 1:
        yield from ["", *_candidates(report)]
    yield from ["", *_clusters(report)]
    if "ari" in report:
        yield from ["", *_agreement(report)]


def _features(report: Report) -> Iterator[str]:
    count = len(report["columns"])
    scaled = ", standardised" if report["standardised"] else ""
    yield f"{report['rows_used']:,} of {report['rows']:,} rows, {count} feature(s){scaled}"
    for reason in dict.fromkeys(report["left_out"].values()):
        names = [name for name, why in report["left_out"].items() if why == reason]
        yield f"left out {_some(names)} ({reason})"
    if report["log_scaled"]:
        yield f"took logs of {_some(report['log_scaled'])}"
    if report["missing_cells"]:
        yield f"{report['missing_cells']:,} value(s) are missing"
    if report["outliers"]:
        yield f"{report['outliers']:,} row(s) fit no cluster, and are marked as outliers"


def _candidates(report: Report) -> list[str]:
    rows = [
        (c["k"], c["covariance"], f"{c['criterion']:.1f}", "<" if c["k"] == report["k"] else "")
        for c in report["candidates"]
    ]
    return aligned([("k", "covariance", report["criterion"], ""), *rows])


def _clusters(report: Report) -> Iterator[str]:
    rank = "" if report["rank"] is None else f" of rank {report['rank']}"
    yield f"k = {report['k']}, {report['covariance']} covariances{rank}, BIC {report['bic']:.1f}"
    rows = [["cluster", *range(1, report["k"] + 1)], ["rows", *report["sizes"]]]
    if "stability" in report:
        rows.append(["stability", *(f"{index:.2f}" for index in report["stability"])])
    if len(report["columns"]) <= _MOST_MEANS_SHOWN:
        for place, name in enumerate(report["columns"]):
            means = (mean and mean[place] for mean in report["means"])
            rows.append([f"mean {name}", *("-" if x is None else f"{x:.5g}" for x in means)])
    yield from aligned(rows)
    if any(report["distinctive"]):
        yield from ["", "what sets each apart, in SDs from the other rows:"]
        for number, contrasts in enumerate(report["distinctive"], 1):
            features = ", ".join(f"{name} {sds:+.1f}" for name, sds in contrasts.items())
            yield f"  {number}  {features or '-'}"


def _agreement(report: Report) -> Iterator[str]:
    yield f"accuracy {report['accuracy']:.3f}, adjusted Rand index {report['ari']:.3f}"
    header = ["class \\ cluster", *range(1, report["k"] + 1), "precision", "recall"]
    classes = [
        [name, *counts, *(f"{report[score][name]:.3f}" for score in ("precision", "recall"))]
        for name, counts in report["confusion"].items()
    ]
    yield from aligned([header, *classes])


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return ", ".join(names[:6]) + more
