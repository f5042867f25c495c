"""Define the command `evaluate`."""

from collections.abc import Iterator, Sequence
from typing import Any

import click
from cloup import option_group

from neurosep.cli import options, values
from neurosep.cli.options import flag
from neurosep.cli.running import Report, aligned, run
from neurosep.files.inputs import InputFile
from neurosep.jobs.common import INTELLIGIBILITY, RATIOS, Outcome
from neurosep.progress import Track

_TITLES = {
    "si_sdr": "SI-SDR, the overall quality",
    "si_sdr_improvement": "SI-SDR improvement over the mixture",
    "sdr": "SDR, the quality if filtering is allowed",
    "sir": "SIR, how far the other sources are down",
    "sar": "SAR, how far the artefacts are down",
    "stoi": "STOI",
    "estoi": "extended STOI",
}


@options.command(
    "evaluate",
    "Score a separation against the true source.",
    {
        "Score a folder that `separate` wrote:": "heard --reference flute.wav",
        "Score another program's output:": "theirs.wav --reference flute.wav --mixture mix.wav",
    },
)
@click.argument("estimate", metavar="DIR|FILE", type=values.SOURCE)
@click.argument("more", nargs=-1, metavar="", type=values.SOURCE)
@option_group(
    "True sources",
    flag(
        "--reference",
        type=values.SOURCE,
        required=True,
        help="Compare the result with this clean recording of the wanted source.",
    ),
    flag(
        "--interferer",
        type=values.SOURCE,
        multiple=True,
        metavar="FILE...",
        help="Give the clean recordings of the other sources, so that their leakage is measured "
        "one by one. By default the mixture minus the reference counts as one interferer.",
    ),
    flag(
        "--mixture",
        type=values.SOURCE,
        help="Give the mixture, to measure the improvement over it. A folder from `separate` does "
        "not need this, as its files add up to the mixture.",
    ),
)
@option_group("Output", options.printing)
def command(
    estimate: InputFile,
    more: tuple[InputFile, ...],
    reference: InputFile,
    interferer: tuple[InputFile, ...],
    mixture: InputFile | None,
    **flags: Any,
) -> int:
    """Measure how close a separated source is to its clean recording.

    Give a folder that `separate` wrote, or one audio file from any program. The command prints the
    usual measures of separation (SI-SDR, SDR, SIR and SAR) and of speech intelligibility (STOI).
    """
    if more and not interferer:  # click gives an option one value, so further ones arrive here.
        raise click.UsageError(
            f"Only one folder or file can be scored. If {more[0]} is another source, put "
            "--interferer before it."
        )

    def job(track: Track) -> Outcome:
        from neurosep.jobs.evaluate import evaluate

        return evaluate(estimate, reference, [*interferer, *more], mixture)

    return run(job, _describe, estimate.path, flags)


def _describe(report: Report) -> Iterator[str]:
    def rows(names: Sequence[str], form: str) -> list[str]:
        scores = {_TITLES[name]: report[name] for name in names if name in report}
        return aligned([(x, "-" if v is None else form.format(v)) for x, v in scores.items()])

    where = f" on channel {report['channel']}" if report["channel"] else ""
    yield f"{report['estimate']} was compared with the reference{where}. Higher scores are better."
    yield from rows(RATIOS, "{:.2f} dB")
    yield "These predict how intelligible it is, from 0 to 1. They mean little for music."
    yield from rows(INTELLIGIBILITY, "{:.3f}")
    if (gain := report.get("si_sdr_improvement")) is None:
        yield "To see whether the separation improved on the mixture, give --mixture."
    elif round(gain, 1):
        better = "cleaner" if gain > 0 else "worse"
        yield f"The result is {abs(gain):.1f} dB {better} than the mixture."
    else:
        yield "The result is no cleaner than the mixture."
