"""Read the results of `batch`, `test`, `train`, `trf` and `live`, from any release."""

import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurosep.errors import InputError
from neurosep.files.inputs import about, listed, parsing
from neurosep.files.results.decoders import load_decoder
from neurosep.files.results.live_runs import find_runs, read_run
from neurosep.files.results.reports import read_report
from neurosep.files.tables.delimited import require_table_file
from neurosep.files.tables.layouts import column_key
from neurosep.files.tables.numerals import decimal_marks, is_missing, readings
from neurosep.files.tables.reading import read_cells
from neurosep.files.tables.writing import as_written
from neurosep.files.text import as_text
from neurosep.study.labels import CONTROLS, listener_column
from neurosep.study.measures import OF_JOBS
from neurosep.study.records import LISTENER, DecoderRecord, Record, Study
from neurosep.study.responses import ROLES, TrfRecord
from neurosep.wording import counted

_OF_JOBS = ("p_value", "trained_on", *(name for name in OF_JOBS if name != "significant"))
_OF_TESTS = ("window", "decisions", "correlation", "rival_correlation")
_TRAINING_UP_TO_1_1 = {
    "windows": "decisions",
    "r_attended": "correlation",
    "r_ignored": "rival_correlation",
}
# Version 1.0 did not write these columns. In its tables, a column with such a name is the user's.
_SINCE_1_1 = ("control", "confidence", "right_source_won", "stoi", "estoi")

Rows = list[tuple[int, dict[str, str]]]  # each row with the number of its line


class StudyFiles(NamedTuple):
    """StudyFiles list the result files that a study's report is made from, by their kind."""

    summaries: list[Path]
    tests: list[Path]
    decoders: list[Path]
    responses: list[Path]
    sessions: list[Path]  # the folders of runs of `live`
    caveats: list[str]

    @property
    def attention_tables(self) -> list[Path]:
        """Return the tables of scores that `train` wrote, which are used if there is no test."""
        beside = (path.with_name(f"{path.stem}_attention.csv") for path in self.decoders)
        return [] if self.tests else [path for path in beside if path.is_file()]


def find_files(paths: Sequence[Path]) -> StudyFiles:
    """Find the results in these folders. A path may also be a decoder or a summary itself."""
    found = StudyFiles([], [], [], [], [], [])
    for path in {path.resolve(): path for path in paths}.values():
        with about(path):
            if not path.exists():
                raise InputError("There is no such folder. Check the path.")
            own = _in_folder(path) if path.is_dir() else _one_file(path)
            if not any(own):
                raise InputError(
                    "The folder holds no result of `batch`, `test`, `train`, `trf` or `live`. "
                    "Check the path."
                )
        for kind, files in own._asdict().items():
            everyone = getattr(found, kind)
            everyone += [file for file in files if file not in everyone]
    return found


def read_study(files: StudyFiles) -> Study:
    """Read all of a study's result files into the records that the analysis works on."""
    jobs = [record for path in files.summaries for record in _jobs(path)]
    trials = [record for path in files.tests for record in _trials(path, str(path.parent))]
    for path in files.attention_tables:
        decoder = str(path).removesuffix("_attention.csv")
        for trial in _trials(path, decoder):
            trial.cells.setdefault("decoder", decoder)
            trial.numbers["held_out"] = 1
            trials.append(trial)
    stems = Counter(path.stem for path in files.decoders)
    decoders = [
        _decoder(path, path.stem if stems[path.stem] == 1 else str(path.with_suffix("")))
        for path in files.decoders
    ]
    return Study(
        jobs,
        trials,
        not files.tests,
        decoders,
        files.caveats,
        [record for path in files.responses for record in _responses(path)],
        list(map(read_run, files.sessions)),
    )


def _in_folder(folder: Path) -> StudyFiles:
    summaries, caveats = _summaries(folder)
    command = (read_report(folder) or {}).get("command")
    tests = [folder / "trials.csv"] if command == "test" else []
    responses = [folder / "trf.csv"] if command == "trf" else []
    decoders = sorted(filter(_is_decoder, folder.glob("*.npz")))
    sessions = [] if summaries else find_runs(folder)  # A batch has thousands of folders in it.
    return StudyFiles(summaries, tests, decoders, responses, sessions, caveats)


def _summaries(folder: Path) -> tuple[list[Path], list[str]]:
    """Return a batch's summaries, and any caveats about them.

    The folder may have a summary of the whole batch, and sets of summaries of its shards. The
    summary or set with the most rows is taken.
    """
    whole = folder / "summary.csv"
    sets: dict[int, dict[int, Path]] = {0: {0: whole}} if whole.exists() else {}
    for path in sorted(folder.glob("summary_*.csv")):
        if shard := re.fullmatch(r"summary_(\d{1,6})_of_(\d{1,6})\.csv", path.name):
            sets.setdefault(int(shard[2]), {})[int(shard[1])] = path
    if not sets:
        return [], []
    count = max(sets, key=lambda shards: sum(map(_count_rows, sets[shards].values())))
    caveats = []
    if count and len(sets) > 1:
        caveats.append(
            f"The folder {folder} has summaries of several runs. The run in "
            f"{counted(count, 'shard')} is used."
        )
    if absent := [str(part) for part in range(1, count + 1) if part not in sets[count]]:
        caveats.append(
            f"The batch in {folder} was split into {counted(count, 'shard')}, and these have no "
            f"summary: {listed(absent, 10)}. Their jobs are left out, so run those shards."
        )
    return list(sets[count].values()), caveats


def _count_rows(path: Path) -> int:
    with about(path):
        require_table_file(path)
        return len(as_text(path.read_bytes()).splitlines()) - 1


def _one_file(path: Path) -> StudyFiles:
    return (
        StudyFiles([], [], [path], [], [], [])
        if zipfile.is_zipfile(path)
        else StudyFiles([path], [], [], [], [], [])
    )


def _is_decoder(path: Path) -> bool:
    with about(path), parsing("an archive"), zipfile.ZipFile(path) as archive:
        return {"details.npy", "fingerprints.npy"} <= set(archive.namelist())


def _decoder(path: Path, name: str) -> DecoderRecord:
    decoder = load_decoder(path)
    model = decoder.model
    return DecoderRecord(name, model.method, decoder.report, model.lags_ms, decoder.pattern)


def _jobs(path: Path) -> list[Record]:
    with about(path):
        rows = _rows(path, ["id", "status", "p_value"])
        controls = {cells.get("control", "absent") for _, cells in rows}
        if not (controls <= {"", *CONTROLS} or all("separator" in cells for _, cells in rows)):
            renamed = {key: f"{key}_input" for key in _SINCE_1_1}
            rows = [
                (line, {renamed.get(key, key): cell for key, cell in cells.items()})
                for line, cells in rows
            ]
        seen = set()
        for line, cells in rows:
            if (job := (cells["id"], cells.get("control"))) in seen:
                raise InputError(
                    f"Line {line} repeats the id {job[0]!r}. Keep the column control, which tells "
                    "a job from its controls."
                )
            seen.add(job)
        return _records(
            _with_trained_on(rows), str(path.parent), needed=(), optional=_OF_JOBS + _newer(rows)
        )


def _newer(rows: Rows) -> tuple[str, ...]:
    """Return the newer columns of scores, if the table has the column `signature`.

    In an older table, which has no signature, a column with one of these names is the user's.
    """
    has_them = all("signature" in cells for _, cells in rows)
    return ("held_out", "mixture_improvement", "mixture_advantage") if has_them else ()


def _responses(path: Path) -> Iterator[TrfRecord]:
    """Yield a record for each feature. Results of version 1.2 or earlier have only the envelope."""
    report = read_report(path.parent) or {}
    with about(path):
        rows = _rows(path, ["role", "channel", "lag_ms", "weight"])
        records = _records(rows, "", ("lag_ms", "weight"), ())
        if not records or {record.cells["role"] for record in records} - set(ROLES):
            raise InputError("This table is not as `trf` wrote it. Run `trf` again.")
    by_feature: dict[str, list[Record]] = {}
    for record in records:
        feature = record.cells.get("feature", "") if "features" in report else ""
        by_feature.setdefault(feature, []).append(record)
    for feature, own in by_feature.items():
        yield _response(str(path.parent), report, own, feature if len(by_feature) > 1 else None)


def _response(
    name: str, report: dict[str, Any], records: list[Record], feature: str | None
) -> TrfRecord:
    by = report.get("by")
    labels = [record.label(column_key(by)) if by else "" for record in records]
    roles, channels = ([record.cells[key] for record in records] for key in ("role", "channel"))
    lags = [record.numbers["lag_ms"] for record in records]
    axes: list[dict[Any, int]] = [
        {value: place for place, value in enumerate(dict.fromkeys(column))}
        for column in (labels, sorted(roles), channels, sorted(lags))
    ]
    weights = np.full(list(map(len, axes)), np.nan)
    for record, *keys in zip(records, labels, roles, channels, lags, strict=True):
        weights[tuple(map(dict.get, axes, keys))] = record.numbers["weight"]
    names = list(axes[0]), list(axes[2])
    return TrfRecord(name, report, *names, np.array(list(axes[3])), weights, feature)


def _with_trained_on(rows: Rows) -> Rows:
    """Give the rows the column `trained_on`, if neurosep did not write it.

    Up to version 1.1, only a job's warning said that the decoder was trained on the job's EEG, and
    a column of this name was the user's.
    """
    if all(cells.get("trained_on") in ("", "0", "1") for _, cells in rows):
        return rows
    for _, cells in rows:
        if "trained_on" in cells:
            cells["trained_on_input"] = cells["trained_on"]
        cells["trained_on"] = str(int("decoder was trained on" in cells.get("warnings", "")))
    return rows


def _trials(path: Path, place: str) -> list[Record]:
    """Read the table of trials that `test` or `train` wrote."""
    with about(path):
        rows = _rows(path, ["trial", "window", "r_attended"])
        for _, cells in rows:
            cells["id"] = cells["trial"]
            if "windows" in cells and "rival" not in cells:  # as `train` wrote up to version 1.1
                cells |= {new: cells.get(old, "") for old, new in _TRAINING_UP_TO_1_1.items()}
        records = _records(
            rows, place, _OF_TESTS, ("accuracy", "guessing", "trained_on", *_newer(rows))
        )
    for record in records:
        record.numbers.setdefault("guessing", 0.5)  # Version 1.0 had only one ignored source.
    return records


def _rows(path: Path, required: Sequence[str]) -> Rows:
    table = read_cells(path, required=required)
    keys = [column_key(as_written(name)) for name in table.layout.names]
    listener = listener_column(keys)
    rows = [
        (line, {key: as_written(cell.strip()) for key, cell in zip(keys, cells, strict=True)})
        for line, cells in table.rows()
    ]
    if listener:  # One name for this column lets tables that name it differently be pooled.
        return [(line, {LISTENER: cells[listener]} | cells) for line, cells in rows]
    return rows


def _records(
    rows: Rows, folder: str, needed: Sequence[str], optional: Iterable[str]
) -> list[Record]:
    columns = [*needed, *optional]
    written = [cells.get(column, "") for _, cells in rows for column in columns]
    mark = "," if decimal_marks(written) == {","} else "."  # Spreadsheets may write commas.
    records = []
    for line, cells in rows:
        numbers = {}
        for column in columns:
            cell = cells.get(column, "")
            if is_missing(cell) and column not in needed:
                continue
            numbers[column] = readings(cell).get(mark, math.nan)
            if not math.isfinite(numbers[column]):
                raise InputError(
                    f"Line {line} has {cell!r} for {column}, which is not a finite number. "
                    "Correct that cell."
                )
        records.append(Record(folder, cells, numbers))
    return records
