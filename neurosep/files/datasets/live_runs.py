"""List a live session's trials, the stretches in which the listener had an instruction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from neurosep.errors import InputError
from neurosep.files.datasets import ListedTrial, Listing, Tally
from neurosep.files.datasets.choices import Choices
from neurosep.files.inputs import InputFile, about, require_file
from neurosep.files.results.live_runs import run_periods, run_report

_LEAST_SECONDS = 3  # In a shorter stretch, the listener is mostly still shifting attention.


def list_runs(folders: Sequence[Path], choices: Choices) -> Listing:
    """List the stretches with an instruction in these result folders of `live` as trials."""
    if choices.stimulus or choices.ignored:
        raise InputError(
            "A live session has recorded its own sounds. Leave out --stimulus and --ignored."
        )
    stretches = [trial for folder in folders for trial in _stretches(folder)]
    if not stretches:
        raise InputError(
            "The listener was never told which source to attend to, so there are no trials. "
            "Give `live` --markers, with markers such as 'attend a.wav'."
        )
    choices.require_known([trial.others for trial in stretches])
    trials, tally = [], Counter[tuple[str, str]]()
    for trial in stretches:
        outcome = "are taken as trials"
        if not choices.select(trial.others):
            outcome = "are not chosen by --where"
        elif (trial.duration or 0) < _LEAST_SECONDS:
            outcome = f"are left out, with under {_LEAST_SECONDS} s of EEG"
        else:
            trials.append(trial)
        tally["attend {attend}, steering {steering}".format_map(trial.others), outcome] += 1
    if not trials:
        raise InputError(
            f"None of the chosen stretches has at least {_LEAST_SECONDS} s of EEG. Check the "
            "markers and --where, and check that the amplifier was sending data."
        )
    return Listing("live", trials, [], [Tally(*key, count) for key, count in tally.items()])


def _stretches(folder: Path) -> Iterator[ListedTrial]:
    report = run_report(folder)

    def file(name: str) -> InputFile:
        source = InputFile.parse(name)
        require_file(folder / source.path)
        return source._replace(path=folder / source.path)

    with about(folder):
        names, periods = run_periods(report)
        told = [period for period in periods if period.instructed is not None]
        if not told:
            return
        if not (files := report["trial_files"]):
            raise InputError(
                "Trials need the EEG and each source's own sound. Run `live` with --eeg, and with "
                "--stem files that add up to the mixture."
            )
    stems = list(map(file, files["stems"]))
    for start, stop, mode, instructed in told:
        assert instructed is not None
        ignored = [stem for number, stem in enumerate(stems) if number != instructed]
        yield ListedTrial(
            listener=report["settings"]["listener"] or folder.resolve().name,
            eeg=file(files["eeg"]),
            onset=files["eeg_onset"] + start,
            duration=round(min(stop, files["eeg_seconds"]) - start, 3),
            sounds={
                "stimulus": [stems[instructed]],
                "ignored": ignored,
                "mix": [file(files["mix"])],
            },
            audio_onset=start,
            others={"block": folder.resolve().name, "steering": mode, "attend": names[instructed]},
            flags=files["flags"],
        )
