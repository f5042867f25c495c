"""Read the flags, call a job, and print its result. A job is imported only when it runs."""

import gc
import io
import json
import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import click
import cloup

from neurosep import __version__
from neurosep.cli import (
    batch,
    cluster,
    decode,
    evaluate,
    features,
    live,
    report,
    separate,
    test,
    train,
    trf,
    trials,
)
from neurosep.jobs.common import one_line


@cloup.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    formatter_settings={"col1_max_width": 26},
)
@click.version_option(__version__, prog_name="neurosep", help="Show the version, and exit.")
def neurosep() -> None:
    """Pull the source that a listener attends to out of an audio mixture, steered by their EEG.

    To separate a recording, start with `separate`. To steer by EEG, first `train` a decoder on
    other trials, and `test` it. Each command explains itself, as in `neurosep separate --help`.

    \b
    Examples:
      neurosep separate mix.wav --blind
      neurosep separate mix.wav --eeg listener.vhdr --decoder decoder.npz

    \b
    To complete commands and flags with the Tab key, add this line to ~/.bashrc.
    For zsh, write zsh_source in place of bash_source, and add it to ~/.zshrc.
      eval "$(_NEUROSEP_COMPLETE=bash_source neurosep)"
    """  # noqa: D301


for _title, _modules in {
    "Separate audio": (separate, live, batch, evaluate),
    "Decode EEG": (train, test, decode, trf),
    "Run a study": (trials, report),
    "Cluster tables": (cluster, features),
}.items():
    neurosep.section(_title, *(module.command for module in _modules))


def main() -> None:
    """Run the command line, and exit with its status. No error shows a traceback."""
    gc.set_threshold(100_000)  # Imports make many objects, which are never garbage.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    sys.stderr = sys.stderr or io.StringIO()  # Libraries need one, even if it was closed.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A file's name may not fit its encoding.
            stream.reconfigure(errors="backslashreplace")
    try:
        status = neurosep(prog_name="neurosep", standalone_mode=False)
    except click.UsageError as error:
        status = 2
        _print_json(error.format_message())
        with suppress(OSError):
            error.show()
    except click.Abort:
        status = 130
    except Exception as error:
        status = 1
        _complain(error)
    _drop_unwritable_output()
    gc.freeze()  # Otherwise Python spends 0.3 s on Numba's objects as it exits.
    sys.exit(status)


def _complain(error: Exception) -> None:
    """Report an error that no command caught: output that cannot be printed, or a bug."""
    if isinstance(error, OSError):
        message = (
            f"neurosep cannot print the result ({error.strerror}). Check where the output goes."
        )
    else:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        message = (
            f"neurosep itself failed ({one_line(error)}, in {where}). This is a bug. "
            "Please report it, with the command that you ran."
        )
        _print_json(message)
    with suppress(OSError):
        click.echo(f"error: {message}", err=True)


def _print_json(error: str) -> None:
    if "--json" in sys.argv:
        with suppress(OSError):
            click.echo(json.dumps({"status": "error", "output": None, "error": error}))


def _drop_unwritable_output() -> None:
    """Discard output that cannot be written, or Python would complain at length as it exits."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
