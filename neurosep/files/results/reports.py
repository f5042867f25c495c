"""Make, compare and read reports, which list a result's recipe, findings and files.

A *recipe* is the part of a report that determines the result: the command, neurosep's version, the
inputs and the settings.
"""

import json
from pathlib import Path
from typing import Any

from neurosep import __version__
from neurosep.files.results.transaction import is_inside

Report = dict[str, Any]

REPORT = "report.json"
REPORT_FORMAT = 1


def recipe(command: str, inputs: dict[str, dict[str, str]], settings: dict[str, Any]) -> Report:
    """Return the first part of a report, which holds everything that determines the result."""
    head = {"format": REPORT_FORMAT, "tool": "neurosep", "version": __version__, "command": command}
    return head | {"inputs": inputs, "settings": json.loads(json.dumps(settings))}


def input_paths(recipe: Report) -> list[Path]:
    """Return the paths of the input files that a recipe lists."""
    return [Path(entry["path"]) for entry in recipe["inputs"].values()]


def differences(a: Report, b: Report) -> list[str]:
    """Return the names of the inputs, settings and other fields in which two recipes differ.

    Inputs are compared by their contents, and not by their paths. If a report lists only the
    settings that were used, the settings that were requested are under `asked`, and those are
    compared.
    """

    def essence(report: Report) -> list[dict[str, Any]]:
        inputs = {role: entry | {"path": ""} for role, entry in report.get("inputs", {}).items()}
        head = {key: report.get(key) for key in ("command", "version")}
        return [head, inputs, report.get("asked") or report.get("settings", {})]

    parts = zip(essence(a), essence(b), strict=True)
    return [name for x, y in parts for name in x | y if x.get(name) != y.get(name)]


def read_report(folder: Path) -> Report | None:
    """Return the folder's report, or None if it has no valid report that neurosep wrote."""
    try:
        report = json.loads((folder / REPORT).read_bytes())
        ours = report["tool"] == "neurosep" and all(map(is_inside, dict(report["files"])))
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None
    return report if ours else None
