"""Make a small BIDS-EEG data set.

    python sample_data/make_bids.py FOLDER

Eight simulated listeners, four younger and four older, hear five trials of two synthetic talkers.
One listener has a bad channel, and another has a stretch that is marked bad.
"""

import csv
import sys
from pathlib import Path

import mne
import mne_bids
import numpy as np
from make import CHANNELS, EEG_RATE, slow_noise
from make_study import SECONDS, VOICES, listen, make_trial

TRIALS = range(1, 6)
PAUSE_SECONDS = 2  # before each trial
STRENGTHS = {"younger": 3.2, "older": 2.2}  # the response in µV, against 10 µV of noise
LISTENERS = 8


def record(number: int, strength: float, heard: list, rng: np.random.Generator) -> mne.io.Raw:
    """Return one listener's continuous recording, with a pause before each trial.

    `heard` holds the attended and the ignored envelope of each trial. Listener 2 gets a bad
    channel.
    """
    with_pauses = [np.pad(pair, [(0, 0), (PAUSE_SECONDS * EEG_RATE, 0)]) for pair in heard]
    eeg = listen(np.hstack(with_pauses), strength, rng, scalp=frontocentral(rng)).T
    info = mne.create_info(CHANNELS, EEG_RATE, "eeg")
    if number == 2:
        eeg[CHANNELS.index("T8")] = 80 * slow_noise(eeg.shape[1:], rng)
        info["bads"] = ["T8"]
    return mne.io.RawArray(1e-6 * eeg, info)


def frontocentral(rng: np.random.Generator) -> np.ndarray:
    """Return the (channels,) scalp pattern of an auditory response.

    The pattern is strongest near FCz, where the auditory cortex projects, and is negative far away.
    """
    places = mne.channels.make_standard_montage("easycap-M1").get_positions()["ch_pos"]
    distances = np.array([np.linalg.norm(places[name] - places["FCz"]) for name in CHANNELS])
    return 2.5 * np.exp(-((distances / 0.08) ** 2)) - 0.7 + 0.2 * rng.standard_normal(len(CHANNELS))


def save_tsv(path: Path, rows: list[list]) -> None:
    """Write rows to a tab-separated file."""
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)


def main(root: Path) -> None:
    """Write the stimuli, the recordings and their events into a new BIDS folder."""
    mne.set_log_level("error")
    rng = np.random.default_rng(0)
    (root / "stimuli").mkdir(parents=True)
    envelopes = {trial: make_trial(root / "stimuli", trial, rng, with_mix=True) for trial in TRIALS}
    people = [["participant_id", "group"]]
    for number in range(1, LISTENERS + 1):
        group = "younger" if number <= LISTENERS / 2 else "older"
        people.append([f"sub-{number:02}", group])
        events = [["onset", "duration", "trial_type", "stim_file", "ignored", "mix", "voice"]]
        heard = []
        for trial in TRIALS:
            voices = np.roll(list(VOICES), number + trial)
            heard.append([envelopes[trial][voice] for voice in voices])
            onset = trial * (PAUSE_SECONDS + SECONDS) - SECONDS
            sounds = [f"{name}_{trial}.ogg" for name in (*voices, "mix")]
            events.append([onset, SECONDS, "story", *sounds, voices[0]])
        if number == 5:
            events.insert(3, [18, 1.5, "BAD_movement", *["n/a"] * 4])
        path = mne_bids.BIDSPath(f"{number:02}", task="talkers", datatype="eeg", root=root)
        raw = record(number, STRENGTHS[group], heard, rng)
        mne_bids.write_raw_bids(raw, path, allow_preload=True, format="BrainVision")
        save_tsv(path.update(suffix="events", extension=".tsv").fpath, events)
    save_tsv(root / "participants.tsv", people)
    (root / "participants.json").unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
