"""A result's report: the recipe that it was made from, its findings, and its files."""

import json
from pathlib import Path
from typing import Any

from neurosep import __version__
from neurosep.files.results.transaction import is_inside

Report = dict[str, Any]

REPORT = "report.json"
REPORT_FORMAT = 1


def recipe(command: str, inputs: dict[str, dict[str, str]], settings: dict[str, Any]) -> Report:
    """The start of a report: all that decides the result."""
    head = {"format": REPORT_FORMAT, "tool": "neurosep", "version": __version__, "command": command}
    return head | {"inputs": inputs, "settings": json.loads(json.dumps(settings))}


def input_paths(recipe: Report) -> list[Path]:
    return [Path(entry["path"]) for entry in recipe["inputs"].values()]


def differences(a: Report, b: Report) -> list[str]:
    """What two recipes differ in, by name. Inputs count by their contents, wherever they lie.

    If a report's settings are only those that came to be used, its recipe's are under `asked`.
    """

    def essence(report: Report) -> list[dict[str, Any]]:
        inputs = {role: entry | {"path": ""} for role, entry in report.get("inputs", {}).items()}
        head = {key: report.get(key) for key in ("command", "version")}
        return [head, inputs, report.get("asked") or report.get("settings", {})]

    parts = zip(essence(a), essence(b), strict=True)
    return [name for x, y in parts for name in x | y if x.get(name) != y.get(name)]


def read_report(folder: Path) -> Report | None:
    """The folder's report, if it has one of ours."""
    try:
        report = json.loads((folder / REPORT).read_bytes())
        ours = report["tool"] == "neurosep" and all(map(is_inside, dict(report["files"])))
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None
    return report if ours else None
