import json
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from hypothesis import given
from hypothesis import strategies as st

from neurosep.dsp.segments import AudioStream, cut, join, lay_out
from tests.support import RATE, SIDE_RATE, audio, duo, envelope, improvement, slow_noise, succeeds

SECONDS = 125


@pytest.fixture
def parts():
    low, high = duo(SECONDS)
    sf.write("mix.wav", low + high, RATE, "FLOAT")
    return low, high


def steered_by(heard, noise):
    clean = envelope(heard)
    np.save("h.npy", clean / clean.std() + noise * slow_noise(len(clean), np.random.default_rng(0)))
    return succeeds("separate", "mix.wav", "--side", "h.npy", "-o", "out")


def gains_by_five_seconds(reference, estimate):
    pieces = (x.reshape(-1, 5 * RATE) for x in (reference, estimate, audio("mix.wav")))
    return np.array(list(map(improvement, *pieces)))


@given(st.integers(2_000, 40_000), st.integers(16, 64), st.integers(100, 9_000))
def test_cutting_and_joining_changes_nothing_and_counts_each_frame_once(samples, hop, block):
    sound = np.random.default_rng(0).standard_normal((samples, 2)).astype(np.float32)
    blocks = np.split(sound, range(block, samples, block))
    spans = lay_out(AudioStream.from_array(sound, 200), hop)
    joined = join((part[None].copy() for part in cut(blocks, spans)), spans)
    assert np.array_equal(np.concatenate(list(joined), axis=1)[0], sound)
    own = [span.start // hop + np.arange(span.own.start, span.own.stop) for span in spans]
    assert np.concatenate(own).tolist() == list(range(samples // hop + 1))


def test_segments_that_disagree_meet_without_a_step():
    spans = lay_out(AudioStream.from_array(np.zeros((70_000, 1)), 1000), 50)
    levels = (np.full((1, s.stop - s.start, 1), s.number % 2, np.float32) for s in spans)
    joined = np.concatenate(list(join(levels, spans)), axis=1).ravel()
    assert np.ptp(joined) == 1
    assert np.abs(np.diff(joined)).max() < 1e-3


@pytest.mark.slow
def test_the_target_holds_through_a_stretch_where_the_side_says_nothing(parts):
    heard = parts[1].copy()
    heard[45 * RATE : 80 * RATE] = 0
    side = envelope(heard)
    side[45 * SIDE_RATE : 80 * SIDE_RATE] = side[: 45 * SIDE_RATE].mean()
    np.save("h.npy", side / side.std() + 2 * slow_noise(len(side), np.random.default_rng(0)))
    report = succeeds("separate", "mix.wav", "--side", "h.npy", "-o", "out")
    assert report["switches"] == []
    assert gains_by_five_seconds(parts[1], audio("out/target.wav")).min() > 2


@pytest.mark.slow
def test_a_switch_of_attention_is_followed_and_reported(parts):
    heard = np.r_[parts[0][: 55 * RATE], parts[1][55 * RATE :]]
    report = steered_by(heard, noise=1)
    assert report["switches"] == [pytest.approx(55, abs=4)]
    gains = gains_by_five_seconds(heard, audio("out/target.wav"))
    assert np.delete(gains, [10, 11]).min() > 3


@pytest.mark.slow
def test_pooled_evidence_is_stronger_than_any_segments(parts):
    steered_by(parts[0], noise=10)
    report = json.loads(Path("out/report.json").read_text())
    by_segment = [segment["p_value"] for segment in report["evidence"]["segments"]]
    assert len(by_segment) == 6
    assert report["p_value"] < 0.01 < np.median(by_segment)
    assert len(report["evidence"]["support"]) == pytest.approx(SECONDS, abs=3)


@pytest.mark.slow
def test_blind_sources_keep_their_numbers_from_segment_to_segment(parts):
    succeeds("separate", "mix.wav", "--blind", "-o", "out")
    first = audio("out/source_1.wav")
    assert max(gains_by_five_seconds(part, first).min() for part in parts) > 2
