"""`separate`: from files to a folder of stems."""

import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep import pipeline
from neurosep.arrays import Floats
from neurosep.attention.summary import AttentionSummary
from neurosep.audio.segments import AudioStream, Span
from neurosep.candidates.interface import Given, Rendered, Segment
from neurosep.errors import InputError
from neurosep.files.audio import open_audio, read_header
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.lab_formats import describe_recording
from neurosep.files.results import Report, ResultFolder, recipe, result_folder
from neurosep.files.spool import Spool
from neurosep.jobs import stems
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Stopwatch, Track, untracked
from neurosep.jobs.guides import Guide, load_guide
from neurosep.jobs.requests import Request
from neurosep.pipeline import Proposal
from neurosep.settings import Settings


class Proposer:
    """Proposes candidates, and keeps the last ones for the next listener who heard the same."""

    def __init__(self, threads: int, track: Track = untracked) -> None:
        self._threads = threads
        self._track = track
        self._lock = threading.Lock()
        self._proposals: dict[object, Proposal] = {}

    def propose(
        self, mixture: AudioStream, settings: Settings, given: Given, hashes: list[str]
    ) -> tuple[Proposal, bool]:
        """The proposal for the audio files with these hashes, and whether it was there already."""

        def keep(segments: Iterator[Segment], count: int) -> Spool[Segment]:
            return Spool(self._track(segments, "fitting", count))

        fitting = replace(settings, delta=0, contrastive_iterations=0)
        spectra = given.dictionary and given.dictionary.spectra.tobytes()
        key = (*hashes, *given.stems, fitting, spectra)
        with self._lock:
            reused = key in self._proposals
            if not reused:
                self._proposals.clear()
                proposal = pipeline.propose(mixture, settings, given, self._threads, keep)
                self._proposals[key] = proposal
            return self._proposals[key], reused


def separate(
    request: Request,
    output: Path,
    *,
    overwrite: bool,
    threads: int,
    track: Track = untracked,
    shared: Proposer | None = None,
) -> Outcome:
    """With `shared` fits this is a batch's job, which may redo what an earlier batch has made."""
    watch = Stopwatch()
    if request.products.plot:
        require_extra("plot", "--plot")
    rate = read_header(request.mix).rate
    settings = Settings.choose(rate, stems=len(request.stem), **asdict(request.tuning))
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
            sounds = {name: open_audio(path) for name, path in _named(request.stem).items()}
            given = Given(sounds, guide.dictionary if guide else None)
            watch.lap("read")
            inputs = folder.recipe["inputs"]
            hashes = [inputs[role]["sha256"] for role in inputs if role.startswith(("mix", "stem"))]
            proposer = shared or Proposer(threads, track)
            with about(request.mix):
                proposal, reused = proposer.propose(mixture, settings, given, hashes)
            watch.lap("fit")
            findings = _render(request, folder, mixture, proposal, settings, guide, threads, track)
        watch.lap("render")
        findings |= {"batch": shared is not None, "fits_reused": reused, "timings": watch.timings()}
        return Outcome(DONE, output, folder.commit(findings))


def _named(paths: tuple[Path, ...]) -> dict[str, Path]:
    """Files by their names, or by their paths where two have the same name."""
    counts = Counter(path.name for path in paths)
    named = {path.name if counts[path.name] == 1 else str(path): path for path in paths}
    if len(named) < len(paths):
        raise InputError(f"{Counter(paths).most_common()[0][0]}: is given twice as a stem")
    return named


def _recipe(request: Request, settings: Settings) -> Report:
    inputs = {"mix": describe(InputFile(request.mix))}
    if request.side:
        inputs["side"] = describe(request.side)
    if request.eeg and request.decoder:
        inputs |= describe_recording("eeg", request.eeg)
        inputs["decoder"] = describe(InputFile(request.decoder))
    for number, path in enumerate(request.stem, 1):
        inputs[f"stem_{number}"] = describe(InputFile(path))
    steering = {
        name: getattr(request, name) for name in ("blind", "side_rate", "side_start", "refit")
    }
    chosen = asdict(settings) | steering | asdict(request.excerpt) | asdict(request.products)
    return recipe("separate", inputs, chosen | {"stems": list(_named(request.stem))})


def _render(
    request: Request,
    folder: ResultFolder,
    mixture: AudioStream,
    proposal: Proposal,
    settings: Settings,
    guide: Guide | None,
    threads: int,
    track: Track,
) -> Report:
    side = guide.side if guide else None
    refinements: list[float] = []
    gain = 1.0

    def write(blocks: Iterator[Floats]) -> None:
        nonlocal gain
        tracked = track(blocks, "separating", len(proposal.spans))
        gain = stems.write(tracked, folder, request, settings)

    def observe(span: Span, rendered: Rendered) -> None:
        refinements.append(rendered.refinement)
        save_factors(span, rendered)

    with stems.factor_saver(folder, request.products.save_factors) as save_factors:
        found = pipeline.separate(mixture, proposal, side, settings, threads, write, observe)
    if request.products.plot:
        stems.draw(folder, stems.stem_names(request, settings), mixture, side, found)
    findings: Report = {"separator": proposal.separator, "separator_reason": proposal.reason}
    findings |= dict.fromkeys(["p_value", "confidence", "attention", "attended"])
    findings |= {"gain": gain, "duration": mixture.duration, "warnings": list(proposal.warnings)}
    if guide and found:
        findings |= _evidence(guide, found, refinements)
        findings["warnings"] += guide.warnings + found.warnings()
    if gain < 1:
        findings["warnings"].append(
            f"all stems are {-20 * np.log10(gain):.1f} dB down, so none clips"
        )
    return findings


def _evidence(guide: Guide, found: AttentionSummary, refinements: list[float]) -> Report:
    segments = [
        {
            "start": round(segment.start, 2),
            "end": round(segment.end, 2),
            "p_value": segment.p_value,
            "confidence": round(segment.confidence, 4),
            "attended": _likeliest(segment.attention),
            "refinement": round(refinement, 3),
        }
        for segment, refinement in zip(found.segments, refinements, strict=True)
    ]
    return {
        "p_value": found.p_value,
        "confidence": found.confidence,
        "attention": found.attention,
        "attended": _likeliest(found.attention),
        "side_rows": len(guide.side.rows),
        "side_rate": guide.side.rate,
        "side_rate_from": guide.rate_from,
        "switches": np.round(found.switches, 2).tolist(),
        "evidence": {
            "segments": segments,
            "times": found.times.round(2).tolist(),
            "support": found.support.round(3).tolist(),
        },
    }


def _likeliest(attention: dict[str, float] | None) -> str | None:
    return max(attention, key=lambda name: attention[name]) if attention else None
