import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from matplotlib.image import imread
from scipy.io import savemat
from scipy.signal import resample_poly

import neurosep
from neurosep.dsp.spectrogram import Analysis
from neurosep.files.audio import sndfile
from neurosep.jobs import runners
from neurosep.jobs.batch import run_group
from tests.support import (
    HOLLOW,
    NASAL,
    RATE,
    audio,
    duo,
    improvement,
    invoke,
    listing,
    reed,
    refuses,
    succeeds,
)

SEPARATE = ["separate", "mix.wav", "--side", "low.npy"]
OUT = Path("separated/mix__low")


def test_it_writes_stems_and_a_report(stems):
    status, out, err = invoke(*SEPARATE)
    assert (status, err) == (0, "")
    assert "64 Hz, a rate that comes from the mixture's length" in out
    assert sorted(path.name for path in OUT.iterdir()) == [
        "attention.csv",
        "report.json",
        "residual.wav",
        "target.wav",
    ]
    target = audio(OUT / "target.wav")
    assert improvement(stems["low"], target, stems["mix"]) > 5
    np.testing.assert_allclose(target + audio(OUT / "residual.wav"), stems["mix"], atol=1e-6)
    report = json.loads((OUT / "report.json").read_text(), parse_constant=pytest.fail)
    digest = hashlib.sha256(Path("mix.wav").read_bytes()).hexdigest()
    assert report["inputs"]["mix"] == {"path": "mix.wav", "sha256": digest}
    assert (report["format"], report["version"]) == (1, neurosep.__version__)
    in_python = neurosep.separate(stems["mix"], RATE, np.load("low.npy"))
    assert np.array_equal(in_python.target, target)
    assert in_python.p_value == report["p_value"] < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [("a.flac", 44_100, 2), ("a.ogg", 22_050, 1), ("a.mp3", 48_000, 2), ("a.aiff", 96_000, 6)],
)
def test_outputs_keep_the_rate_channels_length_and_level(stems, name, rate, channels):
    parts = resample_poly(np.c_[stems["low"], stems["high"]], rate, RATE)[:-7]
    sf.write(name, parts @ np.random.default_rng(0).uniform(0.2, 0.8, (2, channels)), rate)
    succeeds("separate", name, "--side", "low.npy", "-o", "out")
    info = sf.info("out/target.wav")
    assert (info.samplerate, info.channels, info.subtype) == (rate, channels, "FLOAT")
    together = audio("out/target.wav") + audio("out/residual.wav")
    np.testing.assert_allclose(together, audio(name), atol=1e-5)


def test_every_form_of_a_side_gives_the_same_stems(stems):
    side = np.load("low.npy")
    times = np.arange(len(side)) / 64
    np.savez("h.npz", recon=side[:, None], other=times)
    savemat("h.mat", {"h": side})
    np.savetxt("h.txt", side[None])
    np.savetxt("h.csv", np.c_[times, side], delimiter=";", header="time;h", comments="")
    succeeds(*SEPARATE)
    for source in ("h.npz::recon", "h.mat", "h.txt", "h.csv"):
        report = succeeds("separate", "mix.wav", "--side", source, "-o", "out", "--overwrite")
        np.testing.assert_allclose(audio("out/target.wav"), audio(OUT / "target.wav"), atol=1e-5)
    assert report["side_rate_from"] == "the file"


def test_the_contrastive_refinement_improves_on_grouping_alone():
    clarinet, oboe = reed(12, 0, HOLLOW), reed(12, 0, NASAL)
    sf.write("mix.wav", clarinet + oboe, RATE, "FLOAT")
    spectrum = np.abs(Analysis(RATE, 1024, 125).stft(clarinet[:, None]))[:, 0]
    hz = 3 * 440 * 2 ** ((np.array([57, 59, 60, 62, 64]) - 69) / 12)
    np.save("notes.npy", spectrum[np.rint(hz * 1024 / RATE).astype(int)])
    command = ["separate", "mix.wav", "--side", "notes.npy", "-o"]
    succeeds(*command, "with")
    succeeds(*command, "without", "--contrastive-iterations", 0)
    assert improvement(clarinet, audio("with/target.wav"), audio("without/target.wav")) > 1


def test_pcm_stems_share_one_reported_gain_so_that_none_clips(stems):
    sf.write("mix.wav", 9 * stems["mix"], RATE, "FLOAT")
    report = succeeds(*SEPARATE, "--subtype", "pcm_16")
    assert report["gain"] < 1
    assert "so none clips" in report["warnings"][0]
    assert sf.info(OUT / "target.wav").subtype == "PCM_16"
    together = audio(OUT / "target.wav") + audio(OUT / "residual.wav")
    np.testing.assert_allclose(together, 9 * report["gain"] * stems["mix"], atol=1e-4)


def test_boost_raises_the_target_at_the_mixtures_level(stems):
    succeeds(*SEPARATE, "--boost", 6)
    expected = 10 ** (6 / 20) * audio(OUT / "target.wav") + audio(OUT / "residual.wav")
    expected *= np.linalg.norm(stems["mix"]) / np.linalg.norm(expected)
    np.testing.assert_allclose(audio(OUT / "enhanced.wav"), expected, atol=1e-5)


def test_the_paper_method_has_the_papers_settings_and_saves_its_factors(stems):
    settings = succeeds(*SEPARATE, "--method", "paper", "--save-factors")["settings"]
    names = ["components", "mu", "beta", "delta", "iterations", "contrastive_iterations", "n_fft"]
    assert [settings[name] for name in names] == [16, 10, 10, 1e4, 200, 400, 1024]
    factors = np.load(OUT / "factors.npz")
    assert (factors["w"].shape, factors["h"].shape) == ((513, 32), (32, 6 * RATE // 512 + 1))


@pytest.mark.parametrize(("method", "sources"), [("evidence", 2), ("evidence", 3), ("paper", 2)])
def test_blind_sources_add_up_and_have_no_p_value(stems, method, sources):
    flags = ["--method", method, "--sources", sources, "--plot", "-o", "out"]
    assert succeeds("separate", "mix.wav", "--blind", *flags)["p_value"] is None
    found = [audio(f"out/source_{number + 1}.wav") for number in range(sources)]
    np.testing.assert_allclose(sum(found), stems["mix"], atol=1e-6)
    assert max(improvement(stems["high"], source, stems["mix"]) for source in found) > 2


def test_plot_draws_a_picture(stems):
    succeeds(*SEPARATE, "--plot")
    assert imread(OUT / "separation.png").std() > 0.1


def test_weak_evidence_is_said_plainly_and_the_result_is_still_written(stems):
    np.save("low.npy", np.random.default_rng(0).standard_normal(300))
    status, _, err = invoke(*SEPARATE)
    assert status == 0
    assert err.startswith("warning: The side information fits this mixture no better than chance")
    assert (OUT / "target.wav").exists()


def test_listeners_with_equal_file_names_do_not_collide(stems):
    for folder, name in [("s01", "low.npy"), ("s02", "high.npy")]:
        Path(folder).mkdir()
        Path(name).rename(f"{folder}/h.npy")
        output = succeeds("separate", "mix.wav", "--side", f"{folder}/h.npy")["output"]
        assert Path(output) == Path("separated", folder, "mix__h")


def test_a_rerun_does_nothing_and_a_change_needs_overwrite(stems):
    succeeds(*SEPARATE, "--boost", 3)
    (OUT / "notes.txt").write_text("mine")
    before = listing(OUT)
    assert succeeds(*SEPARATE, "--boost", 3, "--threads", 1)["status"] == "up to date"
    assert listing(OUT) == before
    assert "(boost). Add --overwrite" in refuses(*SEPARATE)
    assert succeeds(*SEPARATE, "--overwrite")["status"] == "done"
    assert not (OUT / "enhanced.wav").exists()
    assert (OUT / "notes.txt").read_text() == "mine"
    np.save("low.npy", np.load("high.npy"))
    assert "(side). Add --overwrite" in refuses(*SEPARATE)


def test_inputs_and_other_peoples_files_are_never_replaced(stems):
    succeeds(*SEPARATE)
    again = ["separate", OUT / "target.wav", "--side", "low.npy", "--overwrite", "-o"]
    assert "would replace the input" in refuses(*again, OUT)
    Path("residual.wav").write_text("mine")
    assert "neurosep did not write" in refuses(*again, ".")
    assert "Not a directory" in refuses(*again, "residual.wav/out")


def cut_short(name):
    sf.write(name, sum(duo(6)), RATE)
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size * 2 // 3])


def floats(samples):
    return lambda name: sf.write(name, samples, RATE, "FLOAT")


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.wav", lambda name: None, "no such file"),
        ("a.wav", lambda name: Path(name).touch(), "empty"),
        ("a.wav", lambda name: Path(name).mkdir(), "folder"),
        ("a.wav", lambda name: Path(name).write_text("words " * 50), "not audio"),
        *((f"a.{kind}", cut_short, "cut short") for kind in ("wav", "flac", "aiff", "ogg", "mp3")),
        ("a.wav", floats(np.r_[np.ones(RATE), np.nan]), "NaN or infinity at 1.00 s"),
        ("a.wav", floats(np.zeros(RATE)), "silent"),
        ("a.wav", floats(np.ones(400)), "too short"),
        ("a.wav", floats(np.ones((10, 65))), "65 audio channels, which is past the limit of 64"),
        (
            "a.wav",
            lambda name: sf.write(name, np.ones(50_000), 1),
            "hours of audio, which is past the limit of 12",
        ),
    ],
)
def test_bad_audio_gets_one_line(stems, name, make, cause):
    make(name)
    line = refuses("separate", name, "--side", "low.npy")
    assert line.startswith(f"error: {name}: ")
    assert cause in line


@pytest.mark.parametrize(
    ("side", "flags", "cause"),
    [
        (np.ones((2, 384)), [], "constant"),
        (np.eye(8).reshape(2, 4, 8), [], "shape (2, 4, 8)"),
        (np.r_[np.nan, np.nan, np.inf], [], "Every frame"),
        (np.r_[1j, 2, 3], [], "real numbers"),
        (np.eye(1200, dtype=bool), [], "side rows, which is past the limit of 1,100"),
        (np.sin(range(384)), ["--side-rate", 32], "lasts 12.00 s at 32 Hz"),
        (np.sin(range(384)), ["--side-rate", 128], "lasts 3.00 s at 128 Hz"),
        (np.sin(range(384)), ["--side-rate", 64, "--side-start", 2], "4.00 s of it after"),
        (np.sin(range(384)), ["--side-start", 2], "give --side-rate"),
    ],
)
def test_a_bad_side_gets_one_line(stems, side, flags, cause):
    np.save("low.npy", side)
    line = refuses(*SEPARATE, *flags)
    assert line.startswith("error: low.npy: ")
    assert cause in line


def test_stems_too_large_for_wav_are_rf64(stems, monkeypatch):
    monkeypatch.setattr("neurosep.files.audio.writing._WAV_BYTES", 100_000)
    succeeds(*SEPARATE)
    info = sf.info(OUT / "target.wav")
    assert (info.format, info.frames) == ("RF64", len(stems["mix"]))


def test_a_mixture_is_decoded_once_for_all_who_heard_it(stems, monkeypatch):
    decoded, decode = [], sndfile._decode

    def counted(path, *rest):
        decoded.append(path.name)  # when the first piece is asked for
        yield from decode(path, *rest)

    monkeypatch.setattr(sndfile, "_decode", counted)
    monkeypatch.setattr(runners, "run_locally", lambda groups, **_: [run_group(*groups, 1)])
    sf.write("mix.flac", np.c_[stems["low"], stems["high"]], RATE)
    Path("jobs.csv").write_text("mix,side\nmix.flac,low.npy\nmix.flac,high.npy")
    assert succeeds("batch", "jobs.csv", "--plot", "--boost", 6)["done"] == 2
    assert decoded.count("mix.flac") == 1


def test_any_name_of_a_source_stays_a_name(stems):
    names = ["time", "$x_$_1.wav"]
    for name, sound in zip(names, ["low.wav", "high.wav"], strict=True):
        Path(name).write_bytes(Path(sound).read_bytes())
    succeeds(*SEPARATE, "--stem", names[0], "--stem", names[1], "--plot")
    assert (OUT / "attention.csv").read_text().split()[0] == "time,time_1,$x_$_1.wav"
