from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from neurosep.cli import options
from neurosep.cli.running import Report, aligned, run
from neurosep.files.inputs import InputFile
from neurosep.jobs.common import SCORES, Outcome, Track


@click.command("evaluate", short_help="Score separated stems against the true sources.")
@click.argument("folder", metavar="DIR", type=options.PATH)
@click.argument("more", nargs=-1, metavar="", type=options.SOURCE)
@click.option("--reference", type=options.SOURCE, required=True, metavar="TARGET.wav")
@click.option(
    "--interferer",
    type=options.SOURCE,
    multiple=True,
    metavar="OTHER.wav ...",
    help="[default: the mixture less the reference]",
)
@options.printing
def command(
    folder: Path,
    more: tuple[InputFile, ...],
    reference: InputFile,
    interferer: tuple[InputFile, ...],
    **flags: Any,
) -> int:
    """Print SI-SDR, its improvement over the mixture, SDR, SIR and SAR for the stems in DIR."""
    if more and not interferer:  # click gives an option one value, so further ones arrive here
        raise click.UsageError(f"give one folder; is {more[0]} an --interferer?")

    def job(track: Track) -> Outcome:
        from neurosep.jobs.evaluate import evaluate

        return evaluate(folder, reference, [*interferer, *more])

    return run(job, _describe, folder, flags, closing="")


def _describe(report: Report) -> Iterator[str]:
    yield f"{report['estimate']} against the reference, in dB:"
    yield from aligned([(n, "null" if report[n] is None else f"{report[n]:.2f}") for n in SCORES])
