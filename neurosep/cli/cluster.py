"""Define the command `cluster`."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from cloup import option_group

from neurosep.cli import options, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, aligned, describe_pictures, run
from neurosep.files.inputs import InputFile
from neurosep.files.tables.numerals import readings
from neurosep.jobs.common import Outcome, folder_of
from neurosep.jobs.requests import taken
from neurosep.progress import Track
from neurosep.wording import counted

_SET_BY_MODEL = ("k", "covariance", "columns", "exclude", "log", "standardise")
_MOST_MEANS_SHOWN = 8
_AGREEMENT = {0.8: "well", 0.4: "partly", -1: "poorly"}  # by the least adjusted Rand index


def _size(context: click.Context, param: click.Parameter, text: str | None) -> int | str | None:
    if text is None or text.lower() == "auto":
        return text and "auto"
    count = values.WholeNumber(1, 1000)
    if not (ends := re.fullmatch(r"\s*(\d+)\s*[-–:]\s*(\d+)\s*", text)):
        return count(text, param, context)
    first, last = (count(end, param, context) for end in ends.groups())
    if first > last:
        raise click.BadParameter(
            f"The range runs backwards. Give the smaller first, as in {last}-{first}."
        )
    return f"{first}-{last}"


def _codes(
    context: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> tuple[tuple[str, float], ...]:
    codes = []
    for text in texts:
        columns, _, code = text.rpartition("=")
        if len(numbers := set(readings(code).values())) != 1:
            raise click.BadParameter(
                f"{text!r} is not a code. Give one number, as in -999 or pitch=0."
            )
        codes.append((columns.strip(), values.Number().convert(numbers.pop(), param, context)))
    return tuple(codes)


@options.command(
    "cluster",
    "Find groups among the rows of a table of features.",
    {
        "Find out how many groups there are, and draw them:": "feats.csv -k auto --plot",
        "Find three groups, and compare them with the known classes in a column:": (
            "feats.csv -k 3 --labels instrument -o groups"
        ),
    },
)
@click.argument("tables", nargs=-1, required=True, type=values.SOURCE)
@option_group(
    "Clusters",
    "Give either -k or --model.",
    flag(
        "-k",
        callback=_size,
        metavar="N|N-M|auto",
        help="Find this many clusters. If you do not know how many, give a range such as 2-8, or "
        "auto to try 1 to 10.",
    ),
    flag(
        "--model",
        type=values.PATH,
        metavar="FILE",
        help="Assign the rows to the clusters of an earlier run, from the model.npz that it saved.",
    ),
    flag(
        "--covariance",
        type=values.choice("auto", "full", "tied", "diag", "spherical", "lowrank"),
        help="Fix the clusters' shape. With full, each has its own covariance matrix, and with "
        "tied they share one. diag and spherical assume uncorrelated features, and lowrank suits "
        "many columns with few rows. auto takes the best fit.  [default: auto]",
    ),
    flag(
        "--seed",
        type=values.WholeNumber(0),
        metavar="N",
        help="Seed the random starts. Try another seed to see if the result depends on luck.  "
        "[default: 0]",
    ),
)
@option_group(
    "Columns and values",
    flag(
        "--columns",
        multiple=True,
        metavar="LIST",
        help="Use only these columns, as in f0,mfcc*. By default all numeric columns are used, "
        "except those that look like identifiers, counters or short codes.",
    ),
    flag(
        "--exclude",
        multiple=True,
        metavar="LIST",
        help="Leave out these columns, by names or patterns as for --columns.",
    ),
    flag(
        "--missing",
        multiple=True,
        callback=_codes,
        metavar="[COLUMN=]VALUE",
        help="Treat this number as a missing value, in every column or in the named ones, as in "
        "-999, f0=0 or f0,jitter=0. Repeat the flag for each code. Empty cells need no flag.",
    ),
    flag(
        "--log/--no-log",
        default=True,
        help="Take the logarithm of positive columns that are strongly skewed. Turn this off to "
        "cluster on their original scale.  [default: on]",
    ),
    flag(
        "--standardise/--no-standardise",
        default=True,
        help="Scale each column to a mean of 0 and a variance of 1. Turn this off only if all "
        "columns have the same unit.  [default: on]",
    ),
    flag(
        "--screen/--no-screen",
        default=True,
        help="Treat a lone extreme value, such as a typing error, as missing. Model a value that "
        "many rows share, such as 0, separately. With --model, stop if a column's values are "
        "so much larger or smaller than the model's that their unit must differ. Turn "
        "this off to take every number as it is.  [default: on]",
    ),
)
@option_group(
    "Checking the clusters",
    flag(
        "--labels",
        metavar="COLUMN",
        help="Compare the clusters with the known classes in this column. The column is not used "
        "to find the clusters, but they are numbered to match its classes.",
    ),
    flag(
        "--stability",
        is_flag=True,
        help="Repeat the fit on 30 random subsets of the rows, to see which clusters can be "
        "trusted.",
    ),
)
@option_group(
    "Output",
    options.output(
        "Write the results to this folder. By default a folder inside clustered/ is named after "
        "the table."
    ),
    options.plot,
    options.overwrite,
    options.printing,
)
def command(
    tables: tuple[InputFile, ...],
    model: Path | None,
    output: Path | None,
    overwrite: bool,
    **flags: Any,
) -> int:
    """Group the rows of TABLES by fitting a Gaussian mixture to their numeric columns.

    A table is a CSV, spreadsheet or Parquet file, with a header and one row for each item. Several
    tables with the same columns are clustered together. The result is clusters.csv: your table,
    with each row's cluster added.
    """
    source = click.get_current_context().get_parameter_source
    if model and (clash := [n for n in _SET_BY_MODEL if source(n) is ParameterSource.COMMANDLINE]):
        raise click.UsageError(
            f"The saved --model already sets {clash[0]}. Leave out one of the two."
        )
    if model and flags["stability"]:
        raise click.UsageError(
            "--stability repeats the fit, so it needs -k. Give -k in place of --model."
        )
    if not model and flags["k"] is None:
        raise click.UsageError(
            "The number of clusters is missing. Give it as in -k 3, or give -k auto to have it "
            "chosen. To reuse earlier clusters, give --model."
        )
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

    return run(job, partial(_describe, folder), folder, flags)


def _describe(folder: Path, report: Report) -> Iterator[str]:
    yield from _features(report)
    if len(report["candidates"]) > 1:
        yield from ["", *_candidates(report)]
    yield from ["", *_clusters(report)]
    if "ari" in report:
        yield from ["", *_agreement(report)]
    yield from ["", *_trust(report)]
    yield f"Open {folder / 'clusters.csv'} to see each row's cluster, and its probability."
    yield from describe_pictures(folder, report)


def _features(report: Report) -> Iterator[str]:
    features = counted(
        len(report["columns"]), "standardised feature" if report["standardised"] else "feature"
    )
    yield (
        f"The clustering used {report['rows_used']:,} of {counted(report['rows'], 'row')}, with "
        f"{features}."
    )
    for reason in dict.fromkeys(report["left_out"].values()):
        names = [name for name, why in report["left_out"].items() if why == reason]
        yield f"It left out {_some(names)} ({reason})."
    if report["log_scaled"]:
        yield (
            f"To remove skew, it took the logarithm of {_some(report['log_scaled'])}. The "
            "clusters' mean values are still given in the original units."
        )
    if report["missing_cells"]:
        yield f"It allowed for {counted(report['missing_cells'], 'missing value')}."
    if report["outliers"]:
        yield (
            f"It found {counted(report['outliers'], 'outlier')}, that is, rows which fit no "
            "cluster."
        )


def _candidates(report: Report) -> list[str]:
    from neurosep.clustering.selection import CLEARLY_BETTER

    rows = [
        (c["k"], c["covariance"], f"{c['criterion']:.1f}", "< chosen" * (c["k"] == report["k"]))
        for c in report["candidates"]
    ]
    title = (
        f"These numbers of clusters were tried. The {report['criterion']} weighs the fit against "
        "the size of the model, and lower is better."
    )
    best, second = sorted(report["candidates"], key=lambda each: each["criterion"])[:2]
    gap = second["criterion"] - best["criterion"]
    verdict = (
        f"The next best is k = {second['k']}, which scores {gap:.1f} worse. A gap under "
        f"{CLEARLY_BETTER} is a near tie. Even with a larger gap, one group that is not "
        "bell-shaped can take two clusters, so check the result with --plot."
    )
    return [title, *aligned([("k", "covariance", report["criterion"], ""), *rows]), verdict]


def _clusters(report: Report) -> Iterator[str]:
    rank = "" if report["rank"] is None else f" of rank {report['rank']}"
    yield (
        f"The model has {counted(report['k'], 'cluster')}, with {report['covariance']} "
        f"covariances{rank}."
    )
    rows = [["cluster", *range(1, report["k"] + 1)], ["rows", *report["sizes"]]]
    if "stability" in report:
        rows.append(["stability", *(f"{index:.2f}" for index in report["stability"])])
    if len(report["columns"]) <= _MOST_MEANS_SHOWN:
        for place, name in enumerate(report["columns"]):
            means = (mean and mean[place] for mean in report["means"])
            rows.append([f"mean {name}", *("-" if x is None else f"{x:.5g}" for x in means)])
    yield from aligned(rows)
    if any(report["distinctive"]):
        yield ""
        yield "These features set each cluster apart, in standard deviations from the other rows:"
        for number, contrasts in enumerate(report["distinctive"], 1):
            features = ", ".join(f"{name} {sds:+.1f}" for name, sds in contrasts.items())
            yield f"  {number}  {features or '-'}"


def _agreement(report: Report) -> Iterator[str]:
    verdict = next(words for least, words in _AGREEMENT.items() if report["ari"] >= least)
    yield (
        f"The clusters agree {verdict} with the labels, at an accuracy of {report['accuracy']:.1%}."
    )
    yield f"The adjusted Rand index is {report['ari']:.3f}, where 0 is chance and 1 is perfect."
    header = ["class \\ cluster", *range(1, report["k"] + 1), "precision", "recall"]
    classes = [
        [name, *counts, *(f"{report[score][name]:.3f}" for score in ("precision", "recall"))]
        for name, counts in report["confusion"].items()
    ]
    yield from aligned([header, *classes])


def _trust(report: Report) -> Iterator[str]:
    from neurosep.pipelines.cluster_findings import STABLE

    if "stability" in report:
        stable = sum(index >= STABLE for index in report["stability"])
        yield (
            f"A cluster is found again reliably if its stability is at least {STABLE}. That holds "
            f"for {stable} of {report['k']}. It does not prove that the number of clusters is "
            "right."
        )
    elif report["k"] == 1 and len(report["candidates"]) > 1:
        yield "One cluster fits best, so the table shows no clear groups."
    elif report["k"] > 1 and report["candidates"]:
        yield "To see whether these clusters can be trusted, add --stability --overwrite."


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return ", ".join(names[:6]) + more
