"""A decoder that filters the sound as well as the EEG, through every way of steering."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.ndimage import convolve1d

import neurosep
from neurosep import decoders
from neurosep.decoders.interface import Method
from neurosep.plugins import Plugin
from tests.cli.listener import attend_to_the_left
from tests.support import RATE, SIDE_RATE, audio, improvement, succeeds

SHIFTS = range(-8, 9)


@dataclass(frozen=True)
class Forward(Method):
    """It fits each channel's response to both features. Its estimate is useless on purpose."""

    name = "forward"
    filters_sound = True

    def fit(self, examples, rate):
        x, y = [], []
        for each in examples:
            features = each.target[1:]
            x.append(np.vstack([np.roll(features, n, axis=1) for n in SHIFTS])[:, each.used])
            y.append(each.eeg[:, each.used])
        filters = np.linalg.lstsq(np.hstack(x).T, np.hstack(y).T, rcond=0.03)[0]
        return {"filters": filters.reshape(len(SHIFTS), 2, -1).T}  # (channels, features, shifts)

    def predict(self, arrays, eeg, rate):
        backwards = [
            [convolve1d(channel, own[::-1]) for own in filters]
            for channel, filters in zip(eeg, arrays["filters"], strict=True)
        ]
        return np.vstack([np.cos(np.arange(eeg.shape[1]) ** 2), np.sum(backwards, axis=0)])


@pytest.mark.filterwarnings("ignore::UserWarning")  # that the estimate is no better than chance
def test_its_matched_rows_steer_offline_live_from_a_file_and_from_python(monkeypatch):
    left, right, eeg = attend_to_the_left(20)
    known = decoders.methods() | {"forward": Plugin(Forward, "their-lab")}
    monkeypatch.setattr(decoders, "methods", lambda: known)
    neurosep.Decoder.train([eeg], ["left.wav"], SIDE_RATE, method="forward").save("forward.npz")
    stems = ["mix.wav", "--stem", "right.wav", "--stem", "left.wav"]

    # This is the EEG that it was trained on, so each part is decoded by its own fold's filters.
    assert succeeds("decode", "eeg.npz", "--decoder", "forward.npz", "-o", "h.npz")["rows"] == 3
    assert succeeds("decode", "eeg.npz", "--decoder", "forward.npz", "-o", "h.npy")["rows"] == 1
    ways = {"eeg": ["--eeg", "eeg.npz", "--decoder", "forward.npz"], "side": ["--side", "h.npz"]}
    for command in ("separate", "live"):
        for name, steering in ways.items():
            report = succeeds(command, *stems, *steering, "-o", f"{command}_{name}")
            assert report["attention"]["left.wav"] > 0.8
    by_eeg = audio("separate_eeg/target.wav")
    assert improvement(left, by_eeg, left + right) > 20
    np.testing.assert_array_equal(audio("separate_side/target.wav"), by_eeg)

    decoder = neurosep.Decoder.load("forward.npz")
    side, sounds = decoder.decode(eeg, SIDE_RATE), {"right": right, "left": left}
    found = neurosep.separate(left + right, RATE, side, response=decoder.response, stems=sounds)
    assert found.attention["left"] > 0.9
