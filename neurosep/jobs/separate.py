"""`separate`: from files to a folder of stems."""

import threading
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep.files.audio import open_audio, read_header
from neurosep.files.extras import require_extra
from neurosep.files.inputs import Source, about, describe
from neurosep.files.lab_formats import describe_recording
from neurosep.files.results import Report, ResultFolder, recipe, result_folder
from neurosep.files.spool import Spool
from neurosep.jobs import stems
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Stopwatch, Track, untracked
from neurosep.jobs.guides import Guide, load_guide
from neurosep.jobs.requests import Request
from neurosep.nmf.spectrogram import Dictionary
from neurosep.separation import pipeline
from neurosep.separation.fitting import Segment, analysis_for, fit_mixture
from neurosep.separation.segments import Mixture, lay_out
from neurosep.separation.settings import Settings


class Fitter:
    """Fits mixtures, and keeps the last fits for the next listener who heard the same."""

    def __init__(self, threads: int, track: Track = untracked) -> None:
        self._threads, self._track, self._lock = threads, track, threading.Lock()
        self._key: object = None
        self._segments: Sequence[Segment] = ()

    def fit(
        self, mixture: Mixture, sha256: str, settings: Settings, dictionary: Dictionary | None
    ) -> tuple[Sequence[Segment], bool]:
        """The fits, and whether they were there already."""
        fitting = replace(settings, delta=0, contrastive_iterations=0)
        key = sha256, fitting, dictionary and dictionary.spectra.tobytes()
        with self._lock:
            reused = key == self._key
            if not reused:
                segments = fit_mixture(mixture, settings, self._threads, dictionary)
                count = len(lay_out(mixture, settings.hop_length))
                self._segments, self._key = Spool(self._track(segments, "fitting", count)), key
            return self._segments, reused


def separate(
    request: Request,
    output: Path,
    *,
    overwrite: bool,
    threads: int,
    track: Track = untracked,
    shared: Fitter | None = None,
) -> Outcome:
    """With `shared` fits this is a batch's job, which may redo what an earlier batch has made."""
    watch = Stopwatch()
    if request.products.plot:
        require_extra("plot", "--plot")
    settings = Settings.choose(read_header(request.mix).rate, **asdict(request.tuning))
    with result_folder(output, _recipe(request, settings)) as folder:
        if folder.existing and folder.is_up_to_date():
            return Outcome(UP_TO_DATE, output, folder.existing)
        redo = bool(shared and folder.existing and folder.existing.get("batch"))
        may_replace = overwrite or (redo and folder.is_unedited())
        folder.claim(stems.file_names(request, settings), may_replace)
        mixture = open_audio(request.mix)
        with about(request.mix):
            pipeline.check_length(mixture, settings)
        with threadpool_limits(1):  # the products are small, and our own threads fill the cores
            guide = load_guide(request, mixture.duration)
            watch.lap("read")
            sha256 = folder.recipe["inputs"]["mix"]["sha256"]
            dictionary = guide.dictionary if guide else None
            fitter = shared or Fitter(threads, track)
            segments, reused = fitter.fit(mixture, sha256, settings, dictionary)
            watch.lap("fit")
            findings = _render(request, folder, mixture, segments, settings, guide, threads, track)
        watch.lap("render")
        findings |= {"batch": shared is not None, "fits_reused": reused, "timings": watch.timings()}
        return Outcome(DONE, output, folder.commit(findings))


def _recipe(request: Request, settings: Settings) -> Report:
    inputs = {"mix": describe(Source(request.mix))}
    if request.side:
        inputs["side"] = describe(request.side)
    if request.eeg and request.decoder:
        inputs |= describe_recording("eeg", request.eeg)
        inputs["decoder"] = describe(Source(request.decoder))
    steering = {
        name: getattr(request, name) for name in ("blind", "side_rate", "side_start", "refit")
    }
    chosen = asdict(settings) | steering | asdict(request.excerpt) | asdict(request.products)
    return recipe("separate", inputs, chosen)


def _render(
    request: Request,
    folder: ResultFolder,
    mixture: Mixture,
    segments: Sequence[Segment],
    settings: Settings,
    guide: Guide | None,
    threads: int,
    track: Track,
) -> Report:
    steer = None
    if guide:
        weighed = track(segments, "weighing", len(segments))
        verdict = pipeline.judge(weighed, guide.side, analysis_for(mixture.rate, settings))
        steer = guide.side, verdict
    with stems.Notes(folder, request.products, mixture, settings) as notes:
        refit = guide.refit if guide else None
        blocks = pipeline.render(mixture, segments, settings, threads, steer, refit, notes.add)
        gain = stems.write(track(blocks, "separating", len(segments)), folder, request, settings)
    if request.products.plot:
        stems.draw(folder, stems.stem_names(request, settings), mixture, steer, notes)
    findings: Report = {"p_value": None, "gain": gain, "duration": mixture.duration, "warnings": []}
    if guide and steer:
        findings |= _evidence(guide, steer[1], notes)
    if gain < 1:
        findings["warnings"].append(
            f"all stems are {-20 * np.log10(gain):.1f} dB down, so none clips"
        )
    return findings


def _evidence(guide: Guide, verdict: pipeline.Verdict, notes: stems.Notes) -> dict[str, Any]:
    by_segment = zip(notes.extents, verdict.segment_p_values, notes.refinements, strict=True)
    return {
        "p_value": verdict.p_value,
        "warnings": guide.warnings + verdict.warnings(),
        "side_rows": len(guide.side.rows),
        "side_rate": guide.side.rate,
        "side_rate_from": guide.rate_from,
        "switches": np.round(verdict.switches, 2).tolist(),
        "evidence": {
            "segments": [
                {"start": round(start, 2), "end": round(end, 2), "p_value": p, "refinement": share}
                for (start, end), p, share in by_segment
            ],
            "times": verdict.times.round(2).tolist(),
            "support": verdict.support.round(3).tolist(),
        },
    }
