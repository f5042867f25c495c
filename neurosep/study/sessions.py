"""Hold what a study needs to know about one run of `live`."""

from typing import Any, NamedTuple

from neurosep.arrays import Floats
from neurosep.study.markers import Period


class LiveRecord(NamedTuple):
    """A LiveRecord holds one run of `live`, with its applied and decoded courses of attention.

    Each course is a pair of (rows,) times in seconds and (sources, rows) probabilities.
    """

    name: str  # its folder, as given
    parent: str  # the folder that contains the run's folder
    report: dict[str, Any]
    sources: list[str]
    periods: list[Period]
    applied: tuple[Floats, Floats]
    decoded: tuple[Floats, Floats]

    @property
    def conditions(self) -> dict[str, dict[str, Any]]:
        """Return the scores of each mode of steering in which the listener had an instruction."""
        scores = self.report.get("conditions", {})
        return {mode: own for mode, own in scores.items() if own["instructed_seconds"]}
