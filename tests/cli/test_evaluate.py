from pathlib import Path

import numpy as np
import pystoi
import pytest
import soundfile as sf
import soxr

from tests.support import RATE, improvement, refuses, si_sdr, succeeds, talkers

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
    assert f"other.wav: The file has {samples} samples at {rate} Hz" in refuses(
        *EVALUATE, "other.wav"
    )


@pytest.fixture
def speech():
    """Two voices as high.wav and mix.wav, and another tool's output as other.wav."""
    high, low = talkers(5)
    sounds = {"high": high, "mix": high + low, "other": 0.5 * high + 0.15 * low}
    for name, sound in sounds.items():
        sf.write(f"{name}.wav", sound, RATE, "DOUBLE")
    return sounds


def test_one_file_is_scored_as_pystoi_scores_it_and_without_what_needs_a_mixture(speech):
    report = succeeds("evaluate", "other.wav", "--reference", "high.wav")
    for name, extended in {"stoi": False, "estoi": True}.items():
        expected = pystoi.stoi(speech["high"], speech["other"], RATE, extended)
        assert report[name] == pytest.approx(expected, abs=2e-6)
    assert report["si_sdr"] == pytest.approx(si_sdr(speech["high"], speech["other"]), abs=1e-3)
    assert not report.keys() & {"si_sdr_improvement", "sir", "sar", "right_source_won"}
    report = succeeds("evaluate", "other.wav", "--reference", "high.wav", "--mixture", "mix.wav")
    gain = improvement(speech["high"], speech["other"], speech["mix"])
    assert report["si_sdr_improvement"] == pytest.approx(gain, abs=1e-3)
    assert report["sir"] == pytest.approx(report["sdr"], abs=0.01)


@pytest.mark.parametrize("polarity", [1, -1])
def test_a_stereo_stem_is_mixed_down_for_a_mono_reference(speech, polarity):
    middle, side = speech["other"], 0.2 * speech["mix"]
    sf.write("wide.wav", np.c_[middle + side, polarity * (middle - side)], RATE, "DOUBLE")
    mono, wide = (
        succeeds("evaluate", n, "--reference", "high.wav") for n in ("other.wav", "wide.wav")
    )
    assert wide["si_sdr"] == pytest.approx(mono["si_sdr"], abs=1e-3)
    assert wide["estoi"] == pytest.approx(mono["estoi"], abs=1e-4)


def test_another_tools_rate_and_padding_are_undone_but_another_length_is_refused(speech):
    faster = soxr.resample(speech["other"], RATE, 22050)
    sf.write("padded.wav", np.pad(faster, (0, 700)), 22050, "FLOAT")
    report = succeeds("evaluate", "padded.wav", "--reference", "high.wav")
    assert report["si_sdr"] == pytest.approx(si_sdr(speech["high"], speech["other"]), abs=0.3)
    assert "it is brought to match" in report["warnings"][0]
    sf.write("half.wav", faster[:50_000], 22050)
    assert "export it to match" in refuses("evaluate", "half.wav", "--reference", "high.wav")


@pytest.mark.filterwarnings("ignore:Not enough STFT")  # pytest drops the module's own filter
@pytest.mark.parametrize("samples", [100, RATE])
def test_too_little_sound_has_no_stoi(samples):
    sf.write("click.wav", np.r_[np.hanning(99), np.zeros(samples)], RATE)
    report = succeeds("evaluate", "click.wav", "--reference", "click.wav")
    assert report["stoi"] is report["estoi"] is None
    assert "too little sound" in report["warnings"][0]


@pytest.mark.parametrize("interferer", [[], ["--interferer", "other.wav"]])
@pytest.mark.parametrize(("name", "other", "won"), [("low", "high", True), ("high", "low", False)])
def test_the_right_source_wins_if_it_gains_most(stems, interferer, name, other, won):
    estimates(stems, ["target", "residual"])
    Path(f"{other}.wav").rename("other.wav")
    assert succeeds(*EVALUATE, f"{name}.wav", *interferer)["right_source_won"] is won


@pytest.mark.parametrize(("delay", "is_padded"), [(240, True), (-100, True), (4000, False)])
def test_an_estimate_is_lined_up_with_its_reference(speech, delay, is_padded):
    late = np.pad(speech["other"], (max(delay, 0), max(-delay, 0)))[max(-delay, 0) :]
    sf.write("late.wav", late[: len(speech["other"])] if is_padded else late, RATE, "DOUBLE")
    against = ["--reference", "high.wav", "--mixture", "mix.wav"]
    true, found = (succeeds("evaluate", name, *against) for name in ("other.wav", "late.wav"))
    assert (true["delay_ms"], found["delay_ms"]) == (0, 1000 * delay / RATE)
    assert found["si_sdr_improvement"] == pytest.approx(true["si_sdr_improvement"], abs=0.1)
    assert found["stoi"] == pytest.approx(true["stoi"], abs=0.01)


@pytest.mark.parametrize("other_ear", [0, 0.9])
def test_a_mono_reference_is_scored_on_the_channel_that_it_is_of(speech, other_ear):
    left = other_ear * np.roll(speech["other"], 5) + 0.1 * (speech["mix"] - speech["high"])
    sf.write("ears.wav", np.c_[left, speech["other"]], RATE, "DOUBLE")
    mono, ears = (
        succeeds("evaluate", n, "--reference", "high.wav") for n in ("other.wav", "ears.wav")
    )
    assert (ears["channel"], ears["si_sdr"]) == (2, mono["si_sdr"])


def test_an_estimate_with_digital_silence_gets_the_same_score_twice(speech):
    sf.write("gated.wav", speech["other"] * (np.arange(5 * RATE) < 2 * RATE), RATE)
    first, second = (succeeds("evaluate", "gated.wav", "--reference", "high.wav") for _ in range(2))
    assert first["estoi"] == second["estoi"]
