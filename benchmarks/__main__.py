"""Run the benchmarks, and print their tables as they appear in docs/benchmarks.md."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks import (
    closed_loop,
    clustering,
    decoders,
    decoding,
    ensembles,
    forward,
    guides,
    kills,
    live,
    live_load,
    music_eeg,
    paper,
    prior,
    quality,
    real_listeners,
    routing,
    scenes,
    separation_speed,
    spatial_speed,
    studies,
    traps,
    wrong_solos,
)
from benchmarks.harness import ROOT, MissingData, Table, markdown, run

BENCHMARKS: dict[str, Callable[[], Table]] = {
    "real-listeners": real_listeners.follow,
    "talkers": scenes.talkers,
    "drift": scenes.drifting_clocks,
    "conversations": routing.unseen_conversations,
    "routing": routing.unseen_ensembles,
    "as-mixed": ensembles.as_mixed,
    "guides": guides.on_the_duos,
    "stems": scenes.stems,
    "live-scenes": live.scenes,
    "live-listeners": live.listeners,
    "live-eeg": live.decoding,
    "live-session": live_load.ten_minutes,
    "live-hour": live_load.an_hour,
    "closed-loop": closed_loop.studies,
    "ensembles": scenes.ensembles,
    "wrong-solos": wrong_solos.set_aside,
    "paper": paper.protocol,
    "left-out": prior.songs_left_out,
    "separation": quality.methods,
    "stages": quality.stages,
    "long": quality.long_recordings,
    "unseen": quality.unseen_music,
    "decoders": decoders.beside_peers,
    "calibration": decoders.calibration,
    "real-eeg": decoding.real_eeg,
    "listeners": studies.own_and_other_decoders,
    "null-studies": studies.null_studies,
    "traps": traps.false_claims,
    "trf": forward.agreement,
    "trf-speed": forward.speed,
    "music-eeg": music_eeg.compare,
    "tables": clustering.real_tables,
    "spoilt": clustering.spoilt_tables,
    "iva": spatial_speed.iteration,
    "room": spatial_speed.whole_command,
    "speech-hour": spatial_speed.an_hour,
    "nmf": separation_speed.iteration,
    "command": separation_speed.whole_command,
    "solos": separation_speed.with_solos,
    "hour": separation_speed.an_hour,
    "batch": separation_speed.batch,
    "em": clustering.iteration,
    "search": clustering.search,
    "cluster": clustering.whole_command,
    "holes": clustering.with_holes,
    "train": decoding.training,
    "train-by": studies.training_each,
    "report": studies.large_report,
    "kills": kills.at_random_moments,
}
PAGE = ROOT / "docs" / "benchmarks.md"


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--write", is_flag=True, help="Also put the tables in docs/benchmarks.md.")
def main(names: tuple[str, ...], write: bool) -> None:
    """Run the named benchmarks on two cores, or all of them if none is named."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "2"
    # These first runs compile neurosep's code, so that no timing includes the compilation.
    with tempfile.TemporaryDirectory() as scratch:
        run("neurosep", "batch", ROOT / "sample_data/jobs.csv", "-o", scratch)
        talkers = ROOT / "sample_data/talkers"
        run("neurosep", "separate", talkers / "mix.flac", "--blind", "-o", Path(scratch, "talkers"))
        run("neurosep", "features", talkers / "mix.flac", "-o", Path(scratch, "features.csv"))
    for name in names or BENCHMARKS:
        click.echo(f"\n## {name}\n")
        try:
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                table = markdown(BENCHMARKS[name]())
        except MissingData as reason:
            click.echo(f"This benchmark was skipped. {reason}")
            continue
        click.echo(table)
        if write:
            _replace(PAGE, name, table)


def _replace(page: Path, name: str, table: str) -> None:
    marked = rf"(<!-- {name} -->\n)(\|.*\n)*"
    page.write_text(re.sub(marked, lambda found: f"{found[1]}{table}\n", page.read_text()))


if __name__ == "__main__":
    main()
