from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from tests.support import RATE, improvement, refuses, si_sdr, succeeds

EVALUATE = ["evaluate", "out", "--reference"]


def estimates(stems, names):
    parts = 0.9 * stems["low"] + 0.2 * stems["high"], 0.1 * stems["low"] + 0.8 * stems["high"]
    Path("out").mkdir()
    for name, part in zip(names, parts, strict=True):
        sf.write(f"out/{name}.wav", part, RATE, "FLOAT")
    return parts


def test_scores_are_the_same_with_the_interferer_given_or_implied(stems):
    target, _ = estimates(stems, ["target", "residual"])
    given = succeeds(*EVALUATE, "low.wav", "--interferer", "high.wav")
    assert given["si_sdr"] == pytest.approx(si_sdr(stems["low"], target), abs=1e-3)
    gain = improvement(stems["low"], target, stems["mix"])
    assert given["si_sdr_improvement"] == pytest.approx(gain, abs=1e-3)
    assert given["sir"] == pytest.approx(20 * np.log10(0.9 / 0.2), abs=0.3)
    assert succeeds(*EVALUATE, "low.wav")["sir"] == pytest.approx(given["sir"], abs=0.01)


def test_blind_outputs_are_paired_for_the_better_score(stems):
    estimates(stems, ["source_2", "source_1"])
    assert succeeds(*EVALUATE, "low.wav")["estimate"] == "source_2.wav"
    assert succeeds(*EVALUATE, "high.wav")["estimate"] == "source_1.wav"


def test_a_silent_reference_gives_null_and_a_warning(stems):
    estimates(stems, ["target", "residual"])
    sf.write("silence.wav", 0 * stems["mix"], RATE)
    report = succeeds(*EVALUATE, "silence.wav")
    assert report["si_sdr"] is report["sdr"] is None
    assert "silent" in report["warnings"][0]


@pytest.mark.parametrize(("samples", "rate"), [(6 * RATE - 1, RATE), (6 * RATE, 2 * RATE)])
def test_another_length_or_rate_is_refused(stems, samples, rate):
    estimates(stems, ["target", "residual"])
    sf.write("other.wav", stems["low"][:samples], rate)
    assert f"other.wav: has {samples} samples at {rate} Hz" in refuses(*EVALUATE, "other.wav")
