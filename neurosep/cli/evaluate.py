from collections.abc import Iterator
from typing import Any

import click

from neurosep.cli import options
from neurosep.cli.running import Report, aligned, run
from neurosep.files.inputs import InputFile
from neurosep.jobs.common import INTELLIGIBILITY, RATIOS, Outcome
from neurosep.progress import Track


@click.command("evaluate", short_help="Score separated stems against the true sources.")
@click.argument("estimate", metavar="DIR|FILE", type=options.SOURCE)
@click.argument("more", nargs=-1, metavar="", type=options.SOURCE)
@click.option("--reference", type=options.SOURCE, required=True, metavar="TARGET.wav")
@click.option(
    "--interferer",
    type=options.SOURCE,
    multiple=True,
    metavar="OTHER.wav ...",
    help="[default: the mixture less the reference]",
)
@click.option(
    "--mixture", type=options.SOURCE, metavar="MIX.wav", help="[default: the sum of DIR's stems]"
)
@options.printing
def command(
    estimate: InputFile,
    more: tuple[InputFile, ...],
    reference: InputFile,
    interferer: tuple[InputFile, ...],
    mixture: InputFile | None,
    **flags: Any,
) -> int:
    """Print SI-SDR, its improvement over the mixture, SDR, SIR, SAR, STOI and extended STOI.

    Give a folder that `separate` wrote, or one audio file from any tool.
    """
    if more and not interferer:  # click gives an option one value, so further ones arrive here
        raise click.UsageError(f"give one folder or file; is {more[0]} an --interferer?")

    def job(track: Track) -> Outcome:
        from neurosep.jobs.evaluate import evaluate

        return evaluate(estimate, reference, [*interferer, *more], mixture)

    return run(job, _describe, estimate.path, flags, closing="")


def _describe(report: Report) -> Iterator[str]:
    def figure(name: str, digits: int) -> str:
        return "null" if report[name] is None else f"{report[name]:.{digits}f}"

    where = f", on channel {report['channel']}" if report["channel"] else ""
    yield f"{report['estimate']} against the reference{where}, in dB:"
    yield from aligned([(name, figure(name, 2)) for name in RATIOS if name in report])
    yield "and its intelligibility, from 0 to 1:"
    yield from aligned([(name, figure(name, 3)) for name in INTELLIGIBILITY])
