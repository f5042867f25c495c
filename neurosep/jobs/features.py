"""`features`: from audio files to a table that `cluster` takes."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from neurosep.clustering import audio_features
from neurosep.files.audio import open_audio, read_header
from neurosep.files.csv_output import write_csv
from neurosep.files.results import result_file
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Track


def features(
    paths: list[Path], by_frame: bool, output: Path, overwrite: bool, track: Track
) -> Outcome:
    for path in paths:
        read_header(path)
    names = ["time", *audio_features.NAMES] if by_frame else audio_features.SUMMARY_NAMES
    rows = chain.from_iterable(
        _rows(path, by_frame) for path in track(paths, "describing", len(paths))
    )
    with result_file(output, overwrite, paths) as result:
        write_csv(result.staged, ["file", *names], rows)
    report = {"recordings": len(paths), "columns": names, "warnings": []}
    return Outcome(UP_TO_DATE if result.was_there else DONE, output, report)


def _rows(path: Path, by_frame: bool) -> Iterator[list[str]]:
    sound = open_audio(path, may_be_silent=True)
    parts = audio_features.by_frame(sound.blocks(), sound.rate)
    rows = chain.from_iterable(parts) if by_frame else [audio_features.summary(parts)]
    for frame, values in enumerate(rows):
        time = [f"{frame / audio_features.ANALYSIS.frame_rate:.4f}"] * by_frame
        yield [str(path), *time, *(f"{value:.6g}" for value in values)]
