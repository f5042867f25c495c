"""Add controls to a batch.

A control repeats a separation, but is steered by another trial, by the mixture or by nothing.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from neurosep.errors import InputError
from neurosep.files.inputs import InputFile, describe
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.jobs.batch import Job
from neurosep.jobs.requests import MixtureControl, OtherTrial, Products, Request
from neurosep.study.labels import MIXTURE, grouped, listener_column
from neurosep.wording import counted

_FOLDER = "controls"

Contents = tuple[str, str]  # a file's hash, and the name of any array inside the file


class _IdentifiedJob(NamedTuple):
    job: Job
    heard: set[Contents]  # the job's mixture, and the sources in it that the manifest names
    attended: set[Contents]  # the heard sounds that the side information may follow
    side: tuple[Contents, Excerpt, float | None]
    mix: Contents
    reference: Contents | None


def with_controls(
    jobs: Sequence[Job], controls: Sequence[str], output: Path
) -> tuple[list[Job], list[str]]:
    """Return the jobs followed by their controls, and any warnings.

    Only jobs that are steered by side information or EEG get controls.
    """
    if not controls:
        return list(jobs), []
    steered = [job for job in jobs if job.request.side or job.request.eeg]
    if not steered:
        raise InputError(
            "No job has side information or EEG, so there is nothing to control for. Leave out "
            "the controls."
        )
    folders = tuple(f"{_FOLDER}/{name}/" for name in [*controls, MIXTURE])
    for job in jobs:
        if job.name.casefold().startswith(folders):
            raise InputError(
                f"The id {job.name} would put the job in the controls' folder. Choose another id."
            )

    def as_control(job: Job, control: str, request: Request) -> Job:
        plain = replace(request, products=Products(job.request.products.subtype))
        return job._replace(
            request=plain, output=output / _FOLDER / control / job.name, control=control
        )

    requests: dict[str, dict[str, Request]] = {}
    of_mixture = {}
    warnings: list[str] = []
    if "other-trial" in controls:
        trials = list(_identified(steered))
        requests["other-trial"], warnings = _other_trials(trials)
        of_mixture = {job.name: as_control(job, MIXTURE, x) for job, x in _mixture_only(trials)}
    if "blind" in controls:
        requests["blind"] = {job.name: _blind(job.request) for job in steered}
    added = [
        as_control(job, control, by_name[job.name])
        for control, by_name in requests.items()
        for job in steered
        if job.name in by_name
    ]
    return [
        *(job._replace(mixture_control=of_mixture.get(job.name)) for job in jobs),
        *added,
    ], warnings


def _mixture_only(trials: Sequence[_IdentifiedJob]) -> Iterator[tuple[Job, Request]]:
    """Yield each job that has a reference, with the request for its mixture control.

    A reference counts as ignored in every trial that has the same mixture and another reference.
    """
    from neurosep.features.confounds import allowance

    heard = Counter(trial.mix for trial in trials if trial.reference)
    attended = Counter((trial.mix, trial.reference) for trial in trials)
    for trial in trials:
        if reference := trial.job.reference:
            times = attended[trial.mix, trial.reference]
            control = MixtureControl(reference, allowance(times, heard[trial.mix] - times))
            yield trial.job, replace(trial.job.request, refit=False, mixture_control=control)


def _blind(request: Request) -> Request:
    """Return the request without steering. The options stay, so that the same separator runs."""
    return Request(
        request.mix,
        blind=True,
        audio_rate=request.audio_rate,
        separator=request.separator,
        options=request.options,
    )


def _other_trials(trials: Sequence[_IdentifiedJob]) -> tuple[dict[str, Request], list[str]]:
    """Return the request for each job's other-trial control, by the job's name, and any warnings.

    Each job takes the side information of the next trial with other audio. That trial is the same
    listener's if possible.
    """
    places = {trial.job.name: place for place, trial in enumerate(trials)}
    requests = {}
    from_strangers = 0
    for own_trials in grouped(trials, lambda trial: _listener(trial.job)).values():
        for place, trial in enumerate(own_trials):
            if other := _next_unrelated(own_trials, place):
                requests[trial.job.name] = _borrowing(trial.job.request, other.job.request, True)
            elif other := _next_unrelated(trials, places[trial.job.name]):
                requests[trial.job.name] = _borrowing(trial.job.request, other.job.request, False)
                from_strangers += 1
    if not requests:
        raise InputError(
            "The other-trial control needs two trials that share no audio. Add such a trial, or "
            "leave out this control."
        )
    warnings = []
    if from_strangers:
        warnings.append(
            f"{counted(from_strangers, 'other-trial control')} took another listener's side "
            "information, because the same listener has no trial that differs in both audio and "
            "side information. Check that no side information is given twice."
        )
    if lacking := len(trials) - len(requests):
        warnings.append(
            f"{counted(lacking, 'job')} got no other-trial control, because every other trial has "
            "some of the same audio or the same side information. Add trials with other audio."
        )
    return requests, warnings


def _identified(jobs: Sequence[Job]) -> Iterator[_IdentifiedJob]:
    """Identify each job's sounds and side information by the contents of their files.

    Paths would not do, as studies often keep a copy of the audio in each listener's folder.
    """
    sha256 = cache(lambda path: describe(InputFile(path))["sha256"])

    def contents(source: InputFile) -> Contents:
        return sha256(source.path), source.member

    for job in jobs:
        request = job.request
        attended = {request.mix, *([job.reference] if job.reference else request.stems)}
        heard = attended | {*request.stems, *job.interferers}
        guide = request.side or request.eeg
        assert guide
        side = contents(guide), request.excerpt, request.side_start
        sounds = set(map(contents, heard)), set(map(contents, attended))
        own = contents(request.mix), job.reference and contents(job.reference)
        yield _IdentifiedJob(job, *sounds, side, *own)


def _listener(job: Job) -> str:
    """Return a label for the job's listener.

    The label comes from the manifest's listener column. Without that column, it is the folder of
    the side information or, for EEG, the decoder's path.
    """
    if column := listener_column(job.carried):
        return job.carried[column]
    request = job.request
    return str(request.side.path.parent if request.side else request.decoder)


def _next_unrelated(trials: Sequence[_IdentifiedJob], place: int) -> _IdentifiedJob | None:
    own = trials[place]
    for step in range(1, len(trials)):
        other = trials[(place + step) % len(trials)]
        shared = own.attended & other.heard or other.attended & own.heard
        if not shared and own.side != other.side:
            return other
    return None


def _borrowing(request: Request, other: Request, same_listener: bool) -> Request:
    """Return the request with the other trial's side information or EEG.

    The same listener keeps their own decoder, so that the control differs only in its EEG.
    """
    keeps_decoder = same_listener and request.eeg and other.eeg
    return replace(
        request,
        side=other.side,
        side_rate=other.side_rate,
        side_start=other.side_start,
        eeg=other.eeg,
        excerpt=other.excerpt,
        decoder=request.decoder if keeps_decoder else other.decoder,
        refit=request.refit and bool(other.eeg),
        other_trial=OtherTrial(other.mix, other.audio_rate),
    )
