"""Run `features`, which turns audio files into a table for `cluster`."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from neurosep.arrays import Floats
from neurosep.clustering import audio_features
from neurosep.files.audio.sounds import open_sound, sound_rate
from neurosep.files.inputs import InputFile
from neurosep.files.results.folders import result_file
from neurosep.files.tables.writing import write_csv
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome
from neurosep.progress import Track


def features(
    sources: list[InputFile],
    rate: int | None,
    by_frame: bool,
    window: float | None,
    output: Path,
    overwrite: bool,
    track: Track,
) -> Outcome:
    """Write a table of audio features, with a row for each file, each window or each frame.

    `window` is in seconds. `rate` is the sampling rate of any array that states none.
    """
    for source in sources:
        sound_rate(source, rate)
    names = audio_features.NAMES if by_frame else audio_features.SUMMARY_NAMES
    names = ["time", *names] if by_frame or window else names
    rows = chain.from_iterable(
        _rows(source, rate, by_frame, window)
        for source in track(sources, "describing", len(sources))
    )
    with result_file(output, overwrite, [source.path for source in sources]) as result:
        write_csv(result.staged, ["file", *names], rows)
    report = {"recordings": len(sources), "columns": names, "warnings": []}
    return Outcome(UP_TO_DATE if result.was_there else DONE, output, report)


def _rows(
    source: InputFile, rate: int | None, by_frame: bool, window: float | None
) -> Iterator[list[str]]:
    def row(values: Floats, *time: float) -> list[str]:
        cells = ("" if np.isnan(value) else f"{value:.6g}" for value in values)
        return [str(source), *(f"{t:.4f}" for t in time), *cells]

    parts = audio_features.by_frame(open_sound(source, rate, may_be_silent=True))
    if by_frame:
        for number, values in enumerate(chain.from_iterable(parts)):
            yield row(values, number / audio_features.ANALYSIS.frame_rate)
    elif window:
        for start, frames in audio_features.clips(np.vstack(list(parts)), window):
            yield row(audio_features.summary(frames), start)
    else:
        yield row(audio_features.summary(np.vstack(list(parts))))
