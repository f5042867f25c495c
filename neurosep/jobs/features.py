"""`features`: from audio files to a table that `cluster` takes."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from neurosep.clustering import audio_features
from neurosep.files.audio.sounds import open_sound, sound_rate
from neurosep.files.inputs import InputFile
from neurosep.files.results.folders import result_file
from neurosep.files.tables.writing import write_csv
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Track


def features(
    sources: list[InputFile],
    rate: int | None,
    by_frame: bool,
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    for source in sources:
        sound_rate(source, rate)
    names = ["time", *audio_features.NAMES] if by_frame else audio_features.SUMMARY_NAMES
    rows = chain.from_iterable(
        _rows(source, rate, by_frame) for source in track(sources, "describing", len(sources))
    )
    with result_file(output, overwrite, [source.path for source in sources]) as result:
        write_csv(result.staged, ["file", *names], rows)
    report = {"recordings": len(sources), "columns": names, "warnings": []}
    return Outcome(UP_TO_DATE if result.was_there else DONE, output, report)


def _rows(source: InputFile, rate: int | None, by_frame: bool) -> Iterator[list[str]]:
    sound = open_sound(source, rate, may_be_silent=True)
    parts = audio_features.by_frame(sound)
    rows = chain.from_iterable(parts) if by_frame else [audio_features.summary(parts)]
    for frame, values in enumerate(rows):
        time = [f"{frame / audio_features.ANALYSIS.frame_rate:.4f}"] * by_frame
        yield [str(source), *time, *(f"{value:.6g}" for value in values)]
