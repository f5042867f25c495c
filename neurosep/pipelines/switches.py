"""Find the switches of attention in a table of trials, and time how soon a decoder follows them.

A recording with switches has one row in the table for each stretch of steady attention.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neurosep.arrays import Floats, centred, divided
from neurosep.decoding.preprocessing import RATE
from neurosep.decoding.switching import frames_to_follow
from neurosep.files.results.reports import Report
from neurosep.pipelines.assessment import compared
from neurosep.pipelines.trial_reading import Heard
from neurosep.pipelines.trials import Source

_SLACK_SECONDS = 2  # Two rows may be this far apart, as the moment of a switch is often left out.
_HOLD_SECONDS = 2  # The decoder must stay right for this long, so one lucky window does not count.


class Switch(NamedTuple):
    """A Switch holds the signals before and after a switch of attention.

    Each array is (3, rows, frames), as `frames_to_follow` takes it: the decoded signal, the newly
    attended sound, and the sound that was attended before.
    """

    before: Floats
    after: Floats


def find_switches(trials: Sequence[Heard], decoded: Sequence[Floats]) -> list[Switch]:
    """Return the switches, where one row continues another but a different sound is attended.

    Both the EEG and the sounds must run on from the earlier row, and the attended sound must trade
    roles with an ignored one.
    """
    places = [(str(x.identity.recording), x.identity.start, n) for n, x in enumerate(trials)]
    switches = []
    for (*_, earlier), (*_, later) in pairwise(sorted(places)):
        old, new = trials[earlier], trials[later]
        if _is_switch(old, new):
            talkers = new.row.stimulus, old.row.stimulus
            before, after = (
                _rows(old, decoded[earlier], talkers),
                _rows(new, decoded[later], talkers),
            )
            switches.append(Switch(before, after))
    return switches


def _rows(trial: Heard, side: Floats, talkers: Sequence[Source]) -> Floats:
    """Return the decoded signal and each talker's sound, as (1 + talkers, rows, good frames)."""
    observed, sounds = compared(trial, side)
    sources = trial.row.stimulus, *trial.row.ignored
    both = np.array([observed, *(sounds[sources.index(x)] for x in talkers)])[..., trial.good]
    return divided(centred(both), both.std(axis=(1, 2), keepdims=True)).astype(np.float32)


def time_to_follow(switches: Sequence[Switch], window_seconds: float) -> Report:
    """Return the median seconds taken to follow a switch, and how many switches were followed.

    A switch that is never followed counts as taking the whole length of the row after it.
    """
    if not switches:
        return {}
    seconds, followed = [], 0
    for before, after in switches:
        length = round(min(window_seconds * RATE, before.shape[2] + after.shape[2]))
        frames = frames_to_follow(before, after, length, round(_HOLD_SECONDS * RATE))
        seconds.append((frames or after.shape[2]) / RATE)
        followed += frames is not None
    return {"switch_seconds": float(np.median(seconds)), "switches_followed": followed}


def _is_switch(old: Heard, new: Heard) -> bool:
    pause = (new.identity.start - old.identity.stop) / RATE
    in_sound = new.row.audio_onset - old.row.audio_onset - len(old.good) / RATE
    runs_on = old.identity.recording == new.identity.recording
    runs_on &= max(abs(pause), abs(in_sound)) <= _SLACK_SECONDS
    return runs_on and new.row.stimulus in old.row.ignored and old.row.stimulus in new.row.ignored
