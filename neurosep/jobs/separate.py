"""`separate`: from files to a folder of stems."""

import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from neurosep import offline
from neurosep.arrays import Floats
from neurosep.attention.summary import AttentionSummary
from neurosep.dsp.segments import AudioStream, Span
from neurosep.dsp.solo import Solo
from neurosep.errors import InputError
from neurosep.files.audio.sounds import open_sound, sound_rate
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.recordings.lab_formats import describe_recording
from neurosep.files.results.folders import ResultFolder, result_folder
from neurosep.files.results.reports import Report, recipe
from neurosep.files.spool import Spool
from neurosep.jobs import stems
from neurosep.jobs.common import DONE, UP_TO_DATE, Outcome, Stopwatch, Track, untracked
from neurosep.jobs.guides import Guide, load_guide
from neurosep.jobs.requests import Request
from neurosep.offline import Proposal
from neurosep.separators.interface import Given, Rendered, Segment
from neurosep.settings import Settings


class Proposer:
    """Proposes candidates, and keeps the last ones for the next listener who heard the same."""

    def __init__(self, threads: int, track: Track = untracked) -> None:
        self._threads = threads
        self._track = track
        self._lock = threading.Lock()
        self._proposals: dict[object, Proposal] = {}

    def propose(
        self, mixture: AudioStream, settings: Settings, given: Given, inputs: list[str]
    ) -> tuple[Proposal, bool]:
        """The proposal, and whether it was there already. `inputs` identify the audio."""

        def keep(segments: Iterator[Segment], count: int) -> Spool[Segment]:
            return Spool(self._track(segments, "fitting", count))

        fitting = replace(settings, delta=0, contrastive_iterations=0, switch_every=None)
        spectra = given.dictionary and given.dictionary.spectra.tobytes()
        key = (*inputs, *given.stems, *given.solos, fitting, spectra)
        with self._lock:
            reused = key in self._proposals
            if not reused:
                self._proposals.clear()
                proposal = offline.propose(mixture, settings, given, self._threads, keep)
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
    rate = sound_rate(request.mix, request.audio_rate)
    tuning = asdict(request.tuning)
    settings = Settings.choose(rate, stems=len(request.stem), solos=len(request.solo), **tuning)
    with result_folder(output, _recipe(request, settings)) as folder:
        if folder.existing and folder.is_up_to_date():
            return Outcome(UP_TO_DATE, output, folder.existing)
        redo = bool(shared and folder.existing and _is_same_job(folder.existing, folder.recipe))
        may_replace = overwrite or (redo and folder.is_unedited())
        folder.claim(stems.file_names(request, settings), may_replace)
        mixture = open_sound(request.mix, request.audio_rate)
        with about(request.mix):
            offline.check_length(mixture, settings)
        with threadpool_limits(1):  # the products are small, and our own threads fill the cores
            guide = load_guide(request, mixture.duration, settings)
            inputs = folder.recipe["inputs"]
            given = _given(request, inputs, guide)
            watch.lap("read")
            sounds = [inputs[role] for role in inputs if role.startswith(("mix", "stem", "solo"))]
            hashes = [
                f"{each['sha256']} {each.get('member')} {request.audio_rate}" for each in sounds
            ]
            proposer = shared or Proposer(threads, track)
            with about(request.mix):
                proposal, reused = proposer.propose(mixture, settings, given, hashes)
            watch.lap("fit")
            findings = _render(request, folder, mixture, proposal, settings, guide, threads, track)
        watch.lap("render")
        findings |= {"batch": shared is not None, "fits_reused": reused, "timings": watch.timings()}
        return Outcome(DONE, output, folder.commit(findings))


def _is_same_job(earlier: Report, recipe: Report) -> bool:
    """Whether a batch made this from the same mixture and side, edited or moved as they may be."""

    def is_same(role: str) -> bool:
        old, new = (report["inputs"].get(role, {}) for report in (earlier, recipe))
        if not (old and new) or old.get("member") != new.get("member"):
            return old == new
        return (
            old["sha256"] == new["sha256"]
            or Path(old["path"]).resolve() == Path(new["path"]).resolve()
        )

    is_borrowed = "other_trial" in recipe["inputs"]  # then the batch chose the side
    return bool(earlier.get("batch")) and all(
        map(is_same, ["mix"] if is_borrowed else ["mix", "side", "eeg"])
    )


def _given(request: Request, inputs: dict[str, dict[str, str]], guide: Guide | None) -> Given:
    rate = request.audio_rate
    stems = {name: open_sound(source, rate) for name, source in _named(request.stem).items()}
    solos = {
        name: _solo(
            source._replace(path=source.path.absolute()), rate, inputs[f"solo_{n}"]["sha256"]
        )
        for n, (name, source) in enumerate(_named(request.solo).items(), 1)
    }
    return Given(stems, solos, guide.dictionary if guide else None)


@lru_cache(maxsize=64)
def _solo(source: InputFile, rate: int | None, sha256: str) -> Solo:
    """Kept for as long as the process, so that a batch learns it once for all its mixtures."""
    return Solo(open_sound(source, rate))


def _named(sources: tuple[InputFile, ...]) -> dict[str, InputFile]:
    """Files by their names, or by their paths where two have the same name."""
    names = [str(source._replace(path=Path(source.path.name))) for source in sources]
    pairs = zip(names, sources, strict=True)
    named = {name if names.count(name) == 1 else str(source): source for name, source in pairs}
    if len(named) < len(sources):
        raise InputError(f"{Counter(sources).most_common()[0][0]}: is given twice; leave one out")
    return named


def _recipe(request: Request, settings: Settings) -> Report:
    inputs = {"mix": describe(request.mix)}
    if request.side:
        inputs["side"] = describe(request.side)
    if request.eeg and request.decoder:
        inputs |= describe_recording("eeg", request.eeg)
        inputs["decoder"] = describe(InputFile(request.decoder))
    if request.other_trial:
        inputs["other_trial"] = describe(request.other_trial.mix)
    for role, sources in {"stem": request.stem, "solo": request.solo}.items():
        inputs |= {f"{role}_{n}": describe(source) for n, source in enumerate(sources, 1)}
    flags = ("blind", "random_side", "side_rate", "side_start", "refit", "audio_rate")
    steering = {name: getattr(request, name) for name in flags}
    steering |= {"stems": list(_named(request.stem)), "solos": list(_named(request.solo))}
    chosen = asdict(settings) | steering | asdict(request.excerpt) | asdict(request.products)
    if settings.switch_every == np.inf:  # which JSON cannot hold
        chosen["switch_every"] = "never"
    return recipe("separate", inputs, chosen)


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
        gain = stems.write(tracked, folder, mixture, request, settings)

    def observe(span: Span, rendered: Rendered) -> None:
        refinements.append(rendered.refinement)
        save_factors(span, rendered)

    with stems.factor_saver(folder, request.products.save_factors) as save_factors:
        found = offline.separate(mixture, proposal, side, settings, threads, write, observe)
    if found:
        stems.write_attention(folder, found)
    if request.products.plot:
        stems.draw(folder, stems.stem_names(request, settings), mixture, side, found)
    findings: Report = {"separator": proposal.separator, "separator_reason": proposal.reason}
    findings |= dict.fromkeys(["p_value", "confidence", "attention", "attended"])
    findings |= {"gain": gain, "duration": mixture.duration, "warnings": list(proposal.warnings)}
    if request.blind:
        findings["sources"] = stems.stem_names(request, settings)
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
        "side_offset": round(found.timing.offset, 3),
        "side_drift": round(1e6 * found.timing.drift, 1),
        "switches": np.round(found.switches, 2).tolist(),
        "evidence": {
            "segments": segments,
            "times": found.times.round(2).tolist(),
            "support": found.support.round(3).tolist(),
        },
    }


def _likeliest(attention: dict[str, float] | None) -> str | None:
    return max(attention, key=lambda name: attention[name]) if attention else None
