"""Run `decode`, which turns an EEG recording into side information."""

from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep.decoding.memory import Seen
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.lab_formats import parts_of
from neurosep.files.recordings.reading import read_recording
from neurosep.files.results.decoders import load_decoder
from neurosep.files.results.folders import result_file
from neurosep.files.results.responses import save_side
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, as_printed
from neurosep.pipelines import decode as pipeline


def decode(
    source: InputFile, decoder_path: Path, excerpt: Excerpt, output: Path, overwrite: bool
) -> Outcome:
    """Decode a stretch of a recording, and save the side information as .npz or as a bare array."""
    inputs = parts_of(source).values()
    with result_file(output, overwrite, [*inputs, decoder_path]) as result, threadpool_limits(1):
        decoder = load_decoder(decoder_path)
        recording = read_recording(source, excerpt, None, decoder.channels)
        decoded = pipeline.decode(recording, decoder, source)
        side, warnings = decoded.side.astype(np.float32), decoded.warnings
        if decoded.seen is not Seen.NEVER:
            warnings.append(f"{source}: {decoded.seen.value}")
        rate = decoder.model.rate
        if output.suffix.lower() == ".npz":
            save_side(result.staged, side, rate, decoded.response)
        else:  # A bare array cannot label the matched filter's rows, so they are left out.
            side = side[: decoder.model.estimated]
            with result.staged.open("wb") as file:
                np.save(file, side)
    report = {"rows": len(side), "frames": side.shape[1], "rate": rate, "warnings": warnings}
    report |= decoded.seen.findings()
    return Outcome(UP_TO_DATE if result.was_there else DONE, output, as_printed(report))
