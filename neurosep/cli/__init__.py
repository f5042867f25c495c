"""The command line: read flags, call a job, print. Jobs are imported only when they run."""

import gc
import json
import signal
import sys

import click

from neurosep import __version__
from neurosep.cli import batch, cluster, decode, evaluate, features, report, separate, test, train


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="neurosep")
def neurosep() -> None:
    """Pull the source that a listener attends to out of an audio mixture, steered by their EEG.

    \b
      neurosep separate mix.wav --side h.npy
      neurosep cluster feats.csv -k 3
    """


for module in (separate, cluster, features, train, test, decode, evaluate, batch, report):
    neurosep.add_command(module.command)


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects, and the arrays need no collector
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        sys.exit(neurosep(prog_name="neurosep", standalone_mode=False))
    except click.UsageError as error:
        if "--json" in sys.argv:
            click.echo(
                json.dumps({"status": "error", "output": None, "error": error.format_message()})
            )
        error.show()
        sys.exit(2)
    except click.Abort:
        sys.exit(130)
    finally:
        gc.freeze()  # or Python spends a third of a second on Numba's objects as it exits
