"""Fit neurosep's built-in models to data again, and rewrite their files in neurosep/fitted."""

import contextlib
import json
import tempfile

import click

from benchmarks import ensembles, prior, responses, routing
from benchmarks.harness import ROOT

FITS = {
    "responses": responses.fit,
    "affinity": prior.fit,
    "routing": routing.fit,
    "confidence": ensembles.fit,
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(FITS)))
def main(names: tuple[str, ...]) -> None:
    """Run the named fits, or all of them if none is named, and write each result as JSON."""
    for name in names or FITS:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            numbers = FITS[name]()
        lines = (f"  {json.dumps(key)}: {json.dumps(x)}" for key, x in numbers.items())
        text = "{\n" + ",\n".join(lines) + "\n}\n"
        (ROOT / "neurosep" / "fitted" / f"{name}.json").write_text(text)
        click.echo(f"{name}: {text}")


if __name__ == "__main__":
    main()
