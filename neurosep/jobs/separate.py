"""Run `separate`, from input files to a folder of stems."""

import math
from dataclasses import asdict
from pathlib import Path

from threadpoolctl import threadpool_limits

from neurosep import offline
from neurosep.decoding.memory import Seen
from neurosep.files.audio.sounds import sound_rate
from neurosep.files.extras import require_extra
from neurosep.files.inputs import InputFile, about, describe
from neurosep.files.recordings.lab_formats import describe_recording
from neurosep.files.results.folders import ResultFolder
from neurosep.files.results.reports import Report, recipe
from neurosep.jobs import stems
from neurosep.jobs.common import Outcome, Stopwatch
from neurosep.jobs.guides import load_guide
from neurosep.jobs.production import produce
from neurosep.jobs.proposals import Proposer, separators_for
from neurosep.jobs.requests import Request
from neurosep.pipelines.rivals import Contender
from neurosep.pipelines.separate import steer
from neurosep.pipelines.sides import Guide
from neurosep.progress import Track, untracked
from neurosep.separators import all_options, auto
from neurosep.separators.interface import Separator


def separate(
    request: Request,
    output: Path,
    *,
    overwrite: bool,
    threads: int,
    track: Track = untracked,
    shared: Proposer | None = None,
) -> Outcome:
    """Separate a mixture as the request asks, and write the stems and the report to `output`.

    A batch passes `shared`, so that its jobs share their fits. Such a job may replace the unedited
    result of the same job from an earlier batch, even without `overwrite`.
    """
    watch = Stopwatch()
    if request.products.plot:
        require_extra("plot", "--plot")
    rate = sound_rate(request.mix, request.audio_rate)
    inputs = _inputs(request)
    eligible = separators_for(request, rate)
    asked = _asked(request, eligible, rate)
    proposer = shared or Proposer(threads, track)

    def work(folder: ResultFolder) -> Report:
        is_redone = shared and _is_same_job(folder.existing, inputs) and folder.is_unedited()
        may_replace = overwrite or bool(is_redone)
        folder.claim([], may_replace)  # The files' names are not known until a separator is chosen.
        mixture = proposer.mixture(request, inputs["mix"]["sha256"])
        with about(request.mix):
            offline.check(mixture, eligible)
        guide = load_guide(request, mixture)
        # A batch gives no warning for held-out EEG, which is usual there and has its own column.
        if guide and guide.seen is not Seen.NEVER and not (shared and guide.seen is Seen.HELD_OUT):
            guide.warnings.append(f"{request.eeg}: {guide.seen.value}")
        separators = auto.with_dictionary(eligible, guide.dictionary if guide else None)
        watch.lap("read")

        key = _proposal_key(request, separators, inputs, rate, guide)
        proposals, reused = proposer.propose(request, mixture, separators, key)
        with about(request.mix):
            best, *others = proposals.settle(guide.side if guide else None, request.switch_every)
        route = best.route._replace(separator=auto.for_listener(best.route.separator, separators))
        watch.lap("fit")

        folder.claim(stems.file_names(request, route.separator), may_replace)
        weighed = [best._replace(route=route), *others]
        findings = _render(request, folder, weighed, guide, threads, track)
        watch.lap("render")
        used = _used(request, route.separator, rate)
        findings |= {"batch": shared is not None, "fits_reused": reused}
        return {"asked": folder.recipe["settings"], "settings": used, **findings}

    with threadpool_limits(1):  # The matrix products are small, and our own threads fill the cores.
        return produce(output, recipe("separate", inputs, asked), work, watch)


def _inputs(request: Request) -> dict[str, dict[str, str]]:
    inputs = {"mix": describe(request.mix)}
    if request.side:
        inputs["side"] = describe(request.side)
    if request.eeg:
        inputs |= describe_recording("eeg", request.eeg)
    if request.decoder:
        inputs["decoder"] = describe(InputFile(request.decoder))
    if request.other_trial:
        inputs["other_trial"] = describe(request.other_trial.mix)
    if request.mixture_control:
        inputs["reference"] = describe(request.mixture_control.reference)
    return inputs | {role: describe(file) for role, file in request.separator_files().items()}


def _asked(request: Request, separators: list[Separator], rate: int) -> Report:
    """Return the settings that decide the result, as known before the mixture is read.

    A separator's setting is not listed if it has its default value.
    """
    first = separators[0]
    asked = {"separator": request.separator, "separators": [each.name for each in separators]}
    for separator in separators:
        defaults = type(separator)().settings(rate)
        asked |= {k: v for k, v in separator.settings(rate).items() if v != defaults[k]}
    return asked | _steering(request, first)


def _used(request: Request, separator: Separator, rate: int) -> Report:
    own = separator.settings(rate)
    if request.blind:
        own = {name: value for name, value in own.items() if not all_options()[name].needs_side}
    return own | _steering(request, separator)


def _steering(request: Request, separator: Separator) -> Report:
    """Return the settings that apply to this way of steering, other than the separator's own."""
    settings = {name: getattr(request, name) for name in ("blind", "random_side", "audio_rate")}
    if request.side:
        settings |= {"side_rate": request.side_rate, "side_start": request.side_start}
    if request.eeg:
        settings |= {"refit": request.refit} | asdict(request.excerpt)
    if not request.blind:
        seconds = offline.switching(separator, request.switch_every)
        # JSON has no infinity.
        settings["switch_every"] = "never" if seconds == math.inf else seconds
    if request.mixture_control:
        settings["reference_gain"] = request.mixture_control.gain
    if separator.known_sources:
        settings["known_sources"] = separator.known_sources
    return settings | asdict(request.products)


def _proposal_key(
    request: Request, separators: list[Separator], inputs: Report, rate: int, guide: Guide | None
) -> object:
    contents = [inputs[role] | {"path": role} for role in ["mix", *request.separator_files()]]
    fitting = [
        (each.name, each.known_sources, name, value)
        for each in separators
        for name, value in each.settings(rate).items()
        if not all_options()[name].rendering_only
    ]
    spectra = guide.dictionary.spectra.tobytes() if guide and guide.dictionary else None
    return repr([contents, request.audio_rate, request.separator, fitting]), spectra


def _is_same_job(earlier: Report | None, inputs: Report) -> bool:
    """Say whether a batch made the earlier result from the same mixture and side information.

    A file still counts as the same if it was either edited or moved.
    """
    if not (earlier and earlier.get("batch")):
        return False

    def is_same(role: str) -> bool:
        old, new = earlier["inputs"].get(role, {}), inputs.get(role, {})
        if not (old and new) or old.get("member") != new.get("member"):
            return old == new
        same_place = Path(old["path"]).resolve() == Path(new["path"]).resolve()
        return same_place or old["sha256"] == new["sha256"]

    is_borrowed = "other_trial" in inputs  # The batch then chose the side information itself.
    return all(map(is_same, ["mix"] if is_borrowed else ["mix", "side", "eeg"]))


def _render(
    request: Request,
    folder: ResultFolder,
    weighed: list[Contender],
    guide: Guide | None,
    threads: int,
    track: Track,
) -> Report:
    """Write the stems and any other files that were asked for, and return the findings."""
    mixture, side = weighed[0].proposal.mixture, guide.side if guide else None
    names = stems.stem_names(request, weighed[0].route.separator)
    with stems.Writer(folder, names, mixture, request.products) as writer:
        findings, found = steer(weighed, writer.write, threads, track)
    findings["gain"] = gain = writer.finish()
    if guide and found:
        stems.write_attention(folder, found.times.round(4), found.by_second)
        findings |= {"side_rate_from": guide.rate_from, **guide.seen.findings()}
        if guide.offset is not None:
            findings["guide_offset"] = round(guide.offset, 3)
        findings["signature"] = guide.signature(mixture.duration)
        findings["warnings"][:0] = guide.warnings
    else:
        findings["sources"] = names
    if request.products.plot:
        stems.draw(folder, names, mixture, side, found)
    if gain < 1:
        lowered = -20 * math.log10(gain)
        findings["warnings"].append(
            f"All stems were turned down by {lowered:.1f} dB, so none clips."
        )
    return findings
