"""Switches of attention in a table of trials, where a trial has a row for each stretch."""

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

_SLACK_SECONDS = 2  # between two rows, as the moment of a switch is often left out
_HOLD_SECONDS = 2  # so that a lucky window does not count as following


class Switch(NamedTuple):
    """As `frames_to_follow` takes them."""

    before: Floats
    after: Floats


def find_switches(trials: Sequence[Heard], decoded: Sequence[Floats]) -> list[Switch]:
    """Where the EEG and the sounds run on from one row to the next, but the roles change."""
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
    """Return (1 + talkers, rows, good frames): the decoded signal, and then each talker's sound."""
    observed, sounds = compared(trial, side)
    sources = trial.row.stimulus, *trial.row.ignored
    both = np.array([observed, *(sounds[sources.index(x)] for x in talkers)])[..., trial.good]
    return divided(centred(both), both.std(axis=(1, 2), keepdims=True)).astype(np.float32)


def time_to_follow(switches: Sequence[Switch], window_seconds: float) -> Report:
    """The median. A switch that is never followed counts as long as its row."""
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
