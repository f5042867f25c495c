"""Run `trials`, which lists a data set's trials for `train`, `test`, `trf` and `batch`."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from neurosep.errors import InputError
from neurosep.files.datasets import ListedTrial, Listing, bids, cnd
from neurosep.files.datasets.choices import Choices
from neurosep.files.datasets.live_runs import list_runs
from neurosep.files.inputs import about
from neurosep.files.results.folders import result_file
from neurosep.files.results.live_runs import find_runs
from neurosep.files.tables.manifests import near_miss
from neurosep.files.tables.writing import write_csv
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome
from neurosep.study.labels import listener_column

_ALWAYS = ("id", "listener", "eeg", "onset", "stimulus")


def list_trials(
    folder: Path, choices: Choices, output: Path, overwrite: bool, meaningful: Collection[str]
) -> Outcome:
    """Write a table of the trials in a BIDS or CND data set, or in live sessions.

    `meaningful` names the columns that neurosep's commands interpret. A column of the data set that
    could be mistaken for one of them gets the prefix `data_set_`.
    """
    with about(folder):
        listing = _read(folder, choices)
    numbers = Counter[str]()
    rows = []
    for trial in listing.trials:
        numbers[trial.listener] += 1
        own = {"id": f"{trial.listener}_{numbers[trial.listener]:02}"}
        own |= _cells(trial, output.parent)
        rows.append(own | {_free(name, meaningful): cell for name, cell in trial.others.items()})
    every = dict.fromkeys(name for row in rows for name in row)
    columns = [name for name in every if name in _ALWAYS or any(row.get(name) for row in rows)]
    with result_file(output, overwrite) as result:
        write_csv(result.staged, columns, ([row.get(name, "") for name in columns] for row in rows))
    report = {"kind": listing.kind, "trials": len(rows), "listeners": len(numbers)}
    findings = {
        "columns": columns,
        "events": [each._asdict() for each in listing.events],
        "warnings": listing.warnings,
    }
    return Outcome(UP_TO_DATE if result.was_there else DONE, output, report | findings)


def _read(folder: Path, choices: Choices) -> Listing:
    if not folder.is_dir():
        raise InputError(
            "There is no such folder. Give the folder of a BIDS or CND data set, or of a live "
            "session."
        )
    if cnd.find_listeners(folder):
        return cnd.list_cnd(folder, choices)
    if bids.is_bids(folder):
        return bids.list_bids(folder, choices)
    if runs := find_runs(folder):
        return list_runs(runs, choices)
    raise InputError(
        "This folder has neither BIDS's sub-… folders, nor CND's dataSub1.mat, nor a live session. "
        "Give the data set's root, or a session's folder."
    )


def _cells(trial: ListedTrial, place: Path) -> dict[str, str]:
    """Return a trial's cells, with paths relative to the table's folder, `place`.

    Relative paths let the table move together with the data.
    """

    def seconds(value: float | None) -> str:
        return "" if value is None else f"{value:.10g}"

    eeg = trial.eeg.seen_from(place)
    cells = {"listener": trial.listener, "eeg": eeg, "onset": seconds(trial.onset)}
    for role in ("stimulus", "ignored", "mix"):
        cells[role] = ";".join(file.seen_from(place) for file in trial.sounds.get(role, []))
    cells |= {"duration": seconds(trial.duration), "audio_onset": seconds(trial.audio_onset)}
    return cells | dict(trial.flags)


def _free(name: str, meaningful: Collection[str]) -> str:
    is_taken = name in meaningful or near_miss(name, meaningful) or listener_column([name])
    return f"data_set_{name}" if is_taken else name
