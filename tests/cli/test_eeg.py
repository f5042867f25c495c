import sys
from pathlib import Path

import h5py
import mne
import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from matplotlib.figure import Figure
from matplotlib.image import imread
from scipy.io import savemat
from scipy.signal import stft

from neurosep import Decoder
from neurosep.files.results.models import FORMATS
from tests.support import RATE as AUDIO_RATE
from tests.support import (
    SAMPLES,
    audio,
    blocks,
    duo,
    eeg_for,
    envelope,
    improvement,
    invoke,
    refuses,
    succeeds,
    trial,
)

TRAIN = ["train", "trials.csv", "-o", "d.npz"]
RATE = ["--eeg-rate", 64]
TRIALS = [trial(15, seed) for seed in range(4)]


def manifest(rows):
    Path("trials.csv").write_text("\n".join(rows))


@pytest.fixture
def arrays():
    for number, (eeg, heard) in enumerate(TRIALS):
        np.save(f"eeg{number}.npy", eeg)
        np.save(f"heard{number}.npy", heard)
    manifest(["eeg,stimulus", *(f"eeg{n}.npy,heard{n}.npy" for n in range(3))])


def assert_trains_as_in_python(*flags):
    succeeds(*TRAIN, *flags)
    expected = Decoder.train(*zip(*TRIALS[:3], strict=True), 64).weights
    np.testing.assert_allclose(Decoder.load("d.npz").weights, expected, atol=2e-3)


def test_a_trained_decoder_decodes_a_new_trial(arrays):
    assert_trains_as_in_python(*RATE)
    assert succeeds(*TRAIN, *RATE)["status"] == "up to date"
    assert "(lags). Add --overwrite" in refuses(*TRAIN, *RATE, "--lags", "0,250")
    for name in ("h.npz", "h.npy"):
        assert not succeeds("decode", "eeg3.npy", *RATE, "--decoder", "d.npz", "-o", name)[
            "warnings"
        ]
    side, saved = np.load("h.npy"), np.load("h.npz")
    assert (side.shape, saved["rate"]) == ((1, 15 * 32), 32)
    assert np.array_equal(saved["side"][:1], side)
    assert np.corrcoef(side, TRIALS[3][1][::2])[0, 1] > 0.8


def test_files_laid_out_as_cnd():
    eeg, heard = np.empty((2, 3), object)
    eeg[:], heard[:] = zip(*TRIALS[:3], strict=True)
    chanlocs = np.array([(f"A{n}",) for n in range(6)], [("labels", object)])
    savemat("dataSub1.mat", {"eeg": {"data": eeg, "fs": 64, "chanlocs": chanlocs}})
    savemat("dataStim.mat", {"stim": {"data": np.array([heard, heard[::-1]]), "fs": 64}})
    rows = (f"dataSub1.mat::eeg/data/{n},dataStim.mat::stim/data/1/{n}" for n in (1, 2, 3))
    manifest(["eeg,stimulus", *rows])
    assert_trains_as_in_python()


def test_files_laid_out_as_mad_eeg():
    with h5py.File("set.hdf5", "w") as file:
        for number, (eeg, heard) in enumerate(TRIALS[:3]):
            file[f"0001/pop_{number}/response"] = eeg.T
            file[f"0001/pop_{number}/soli"] = np.zeros((3, 1000))
            np.save(f"heard{number}.npy", heard)
    manifest(["eeg,stimulus", *(f"set.hdf5::0001/pop_{n}/response,heard{n}.npy" for n in range(3))])
    assert_trains_as_in_python(*RATE)


def test_trials_may_be_stretches_of_one_recording(arrays):
    np.save("all.npy", np.vstack([eeg for eeg, _ in TRIALS]))
    rows = (f"all.npy;heard{n}.npy;{15 * n},0;64" for n in range(3))
    manifest(["Pilot study", "", "EEG;Stimulus;Onset;EEG rate", *rows])
    assert_trains_as_in_python()


def test_mismatched_trials_and_reuse_of_training_eeg_are_warned_of(arrays):
    manifest(["eeg,stimulus", *(f"eeg{n}.npy,heard{(n + 1) % 4}.npy" for n in range(4))])
    (warning,) = succeeds(*TRAIN, *RATE, "--ridge", 1, "--band", "0,14")["warnings"]
    assert "no better than chance" in warning
    decode = ["decode", "eeg1.npy", *RATE, "--onset", 3, "--decoder", "d.npz", "-o", "h.npy"]
    (warning,) = succeeds(*decode)["warnings"]
    assert "trained on some of this EEG" in warning


def test_flat_and_noisy_channels_are_reported_and_do_no_harm(arrays):
    np.save("eeg1.npy", TRIALS[1][0] * [1, 1, 0, 1, 1e4, 1])
    report = succeeds(*TRAIN, *RATE)
    expected = [
        "eeg1.npy: Every channel that is flat is left out, namely channel 3.",
        "eeg1.npy: Every channel that is noisy is left out, namely channel 5.",
    ]
    assert report["warnings"] == expected
    assert report["correlation"] > 0.8


@pytest.mark.slow
def test_attention_accuracy_held_out_sides_and_the_picture():
    flags = ["--windows", "1,5", "--held-out", "sides", "--plot", "-o", "d.npz"]
    report = succeeds("train", SAMPLES / "trials.csv", *flags)
    table = pd.read_csv("d_attention.csv")
    assert table["window"].tolist() == [1, 5] * 4
    assert table["r_attended"].mean() > table["r_ignored"].mean()
    assert report["attention"][1]["accuracy"] == table["accuracy"][1::2].mean() > 0.7
    assert imread("d.png").std() > 0.05
    heard = SAMPLES / "training/flute_2.ogg"
    assert succeeds("separate", heard, "--side", "sides/002_eeg_2.npz")["p_value"] < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("refit", [[], ["--refit"]])
def test_eeg_steers_a_separation(refit):
    succeeds("train", SAMPLES / "trials.csv", "-o", "d.npz")
    listener = np.load(SAMPLES / "listener.npz")
    np.savez("s1.npz", eeg=listener["eeg"][:, ::-1], channels=listener["channels"][::-1], rate=64)
    command = ["separate", SAMPLES / "mix.wav", "--eeg", "s1.npz", "--decoder", "d.npz"]
    report = succeeds(*command, *refit, "-o", "out")
    sounds = map(audio, [SAMPLES / "flute.wav", "out/target.wav", SAMPLES / "mix.wav"])
    assert improvement(*sounds) > 3
    assert report["p_value"] == succeeds(*command)["p_value"]


def test_refitting_helps_a_decoder_whose_electrodes_have_moved():
    rng = np.random.default_rng(0)
    for n in range(3):
        parts = duo(20, n)
        sf.write(f"solo{n}.wav", parts[0], AUDIO_RATE)
        np.save(f"eeg{n}.npy", eeg_for(envelope(parts[0]), rng))
    manifest(["eeg,stimulus", "eeg0.npy,solo0.wav", "eeg1.npy,solo1.wav"])
    succeeds(*TRAIN, *RATE)
    sf.write("mix.wav", sum(parts), AUDIO_RATE, "FLOAT")
    np.save("moved.npy", np.roll(eeg_for(envelope(parts[0]), rng, noise=4), 1, axis=1))
    command = ["separate", "mix.wav", "--eeg", "moved.npy", *RATE, "--decoder", "d.npz"]
    plain, refitted = (succeeds(*command, *flags) for flags in ([], ["--refit", "-o", "again"]))
    assert refitted["confidence"] > plain["confidence"]
    gains = [
        improvement(parts[0], audio(f"{report['output']}/target.wav"), sum(parts))
        for report in (plain, refitted)
    ]
    assert gains[1] + 0.1 > gains[0] > 10  # Both are near all that NMF can give.


def test_decoding_first_gives_the_same_stems():
    succeeds("train", SAMPLES / "trials.csv", "-o", "d.npz")
    eeg, separate = SAMPLES / "listener.npz", ["separate", SAMPLES / "mix.wav"]
    succeeds(*separate, "--eeg", eeg, "--decoder", "d.npz", "-o", "at_once")
    succeeds("decode", eeg, "--decoder", "d.npz", "-o", "h.npz")
    succeeds(*separate, "--side", "h.npz", "-o", "in_steps")
    assert np.array_equal(audio("at_once/target.wav"), audio("in_steps/target.wav"))


def test_the_pattern_shows_where_and_when_the_response_is_and_mne_plots_it():
    names = ["Fz", "Cz", "Pz", "F3", "F4", "C3"]
    for number, (eeg, heard) in enumerate(TRIALS):
        np.savez(f"eeg{number}.npz", eeg=eeg, channels=names, rate=64)
        np.save(f"heard{number}.npy", heard)
    manifest(["eeg,stimulus", *(f"eeg{n}.npz,heard{n}.npy" for n in range(4))])
    succeeds("train", "trials.csv", "-o", "decoder.npz", "--rereference", "none")
    made = {}
    exec(blocks("eeg.md", "python"), made)
    evoked = made["evoked"]
    assert isinstance(evoked, mne.Evoked)
    assert evoked.ch_names == names
    peak = evoked.data.std(axis=0).argmax()
    assert evoked.times[peak] == 8 / 64
    assert np.corrcoef(evoked.data[:, peak], np.cos(np.arange(6)))[0, 1] > 0.95


@pytest.mark.parametrize(("offsets", "compressed"), [([9, 9, 9], True), ([9, 0, 9], False)])
def test_arrays_are_all_compressed_or_none_is(arrays, offsets, compressed):
    stimuli = [heard + offset for (_, heard), offset in zip(TRIALS, offsets, strict=False)]
    stimuli = [heard**3 if heard.min() > 0 else heard for heard in stimuli]
    for number, heard in enumerate(stimuli):
        np.save(f"heard{number}.npy", heard)
    report = succeeds(*TRAIN, *RATE)
    assert report["stimulus_compressed"] is compressed
    assert any("heard1.npy swings below" in w for w in report["warnings"]) is not compressed
    signed = [heard ** (0.6 if compressed else 1) - 1e4 for heard in stimuli]
    expected = Decoder.train([eeg for eeg, _ in TRIALS[:3]], signed, 64).weights
    np.testing.assert_allclose(Decoder.load("d.npz").weights, expected, atol=1e-5)


@pytest.mark.parametrize(("method", "is_r"), [("ridge", True), ("cca", False)])
def test_the_picture_calls_only_a_correlation_r_and_shows_its_chance(monkeypatch, method, is_r):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda *args, **_: drawn.append(args) or args[1].touch())
    succeeds("train", SAMPLES / "trials.csv", "-o", "d.npz", "--plot", "--method", method)
    ((figure, _),) = drawn
    search = figure.axes[0]
    assert (search.get_ylabel() == "held-out r") == is_r
    assert ("chance (95%)" in search.get_legend_handles_labels()[1]) == is_r
    assert (max(line.get_ydata()[0] for line in search.lines) <= 1) == is_r


def test_default_windows_need_no_warning_and_the_picture_is_named():
    status, out, err = invoke("train", SAMPLES / "trials.csv", "-o", "own/d.npz", "--plot")
    assert (status, err) == (0, "")
    assert f"Open {Path('own/d.png')} to see" in out and Path("own/d.png").exists()


def test_a_window_that_is_too_long_or_given_twice_is_reported():
    report = succeeds("train", SAMPLES / "trials.csv", "-o", "d.npz", "--windows", "5,1e308,5")
    twice, too_long = report["warnings"]
    assert "5 s 2 times" in twice
    assert "too long for 4 of 4" in too_long
    assert pd.read_csv("d_attention.csv").query("decisions > 0")["window"].tolist() == [5] * 4


@pytest.mark.slow
@pytest.mark.parametrize("refit", [[], ["--refit"]])
@pytest.mark.parametrize(("part", "notes"), [(0, [110, 131, 147]), (1, [988, 1109, 1245])])
def test_eeg_that_tells_notes_apart_steers_by_activations(part, notes, refit):
    rng = np.random.default_rng(0)
    patterns = rng.standard_normal((3, 8))
    for n in range(4):
        parts = duo(15, n)
        hz, _, spectrum = stft(parts[part], AUDIO_RATE, nperseg=1000, noverlap=875)
        heard = abs(spectrum[np.searchsorted(hz, np.subtract(notes, 4))]).T
        response = np.roll(heard / heard.std(), 8, axis=0) @ patterns
        np.save(f"eeg{n}.npy", response + 3 * rng.standard_normal(response.shape))
        sf.write(f"solo{n}.wav", parts[part], AUDIO_RATE)
    sf.write("mix.wav", sum(parts), AUDIO_RATE, "FLOAT")
    manifest(["eeg,stimulus", *(f"eeg{n}.npy,solo{n}.wav" for n in range(3))])
    assert (
        succeeds(*TRAIN, *RATE, "--feature", "activations", "--components", 4)["correlation"] > 0.4
    )
    steering = ["--eeg", "eeg3.npy", *RATE, "--decoder", "d.npz", *refit]
    report = succeeds("separate", "mix.wav", *steering, "-o", "out")
    assert (report["side_rows"], report["warnings"]) == (4, [])
    assert improvement(parts[part], audio("out/target.wav"), sum(parts)) > 6


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("eeg1.npy", TRIALS[1][0][:800], "lasts 12.5 s"),
        ("heard1.npy", TRIALS[1][1][:800], "lasts 15.0 s"),
        ("eeg1.npy", TRIALS[1][0][:, :5], "has 5 channels"),
        ("eeg1.npy", 0 * TRIALS[1][0], "every channel is flat"),
        ("heard1.npy", 0 * TRIALS[1][1], "constant"),
    ],
)
def test_a_bad_trial_gets_one_line(arrays, name, array, cause):
    np.save(name, array)
    assert cause in refuses(*TRAIN, *RATE, "--held-out", "sides")


def test_a_missing_rate_too_little_data_and_a_misspelt_column_get_one_line(arrays):
    assert "add --eeg-rate" in refuses(*TRAIN)
    assert "too little to train on" in refuses(*TRAIN, *RATE, "--duration", 5)
    manifest(["eeg,stimulus,onsett", "eeg0.npy,heard0.npy,1"])
    assert "misspelling of 'onset'" in refuses(*TRAIN, *RATE)


def test_a_damaged_or_newer_decoder_or_a_missing_extra_gets_one_line(arrays, monkeypatch):
    succeeds(*TRAIN, *RATE)
    decode = ["decode", "eeg3.npy", *RATE, "-o", "h.npy", "--decoder"]
    np.savez("newer.npz", **{**np.load("d.npz"), "format": FORMATS["decoder"] + 1})
    assert "upgrade neurosep" in refuses(*decode, "newer.npz")
    Path("half.npz").write_bytes(Path("d.npz").read_bytes()[:900])
    assert "damaged" in refuses(*decode, "half.npz")
    assert "not a decoder" in refuses(*decode, "eeg0.npy")
    Path("s1.edf").write_text("0")
    monkeypatch.setitem(sys.modules, "mne", None)
    assert 'pip install "neurosep[eeg]"' in refuses("decode", "s1.edf", *decode[2:], "d.npz")
