"""Python and the command give equal arrays and the same warnings, for every task."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from sklearn.metrics import adjusted_rand_score

import neurosep
from neurosep.errors import with_flags
from tests.support import (
    RATE,
    SIDE_RATE,
    blobs,
    duo,
    envelope,
    slow_noise,
    succeeds,
    trial,
    wide_groups,
)


def with_warnings(function, *args, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return function(*args, **keywords), [str(each.message) for each in caught]


def as_in_python(report):
    """The command names its files and its flags, where Python names trials and keywords."""
    named = (re.sub(r"eeg(\d)\.npy", r"the EEG of trial \1", x) for x in report["warnings"])
    return [re.sub(r"(?<= )--?(?=[a-z])", "", warning) for warning in named]


def study(late=0):
    """Five trials, of which one is all NaN and one has a flat channel."""
    eeg, heard = zip(*(trial(20, seed, delay=8 + late) for seed in range(5)), strict=True)
    eeg = [each.astype(np.float32) for each in eeg]
    eeg[1][:], eeg[2][:, 4] = np.nan, 0
    ignored = slow_noise((5, 20 * SIDE_RATE), np.random.default_rng(9))
    rows = ["id,eeg,stimulus,ignored,eeg_rate"]
    for number, arrays in enumerate(zip(eeg, heard, ignored, strict=True), 1):
        names = [f"{role}{number}.npy" for role in ("eeg", "heard", "ignored")]
        list(map(np.save, names, arrays))
        rows.append(f"{number},{','.join(names)},{SIDE_RATE}")
    Path("trials.csv").write_text("\n".join(rows))
    return {"eeg": eeg, "stimuli": heard, "rate": SIDE_RATE, "ignored": ignored}


def test_train_skips_an_empty_trial_and_notices_late_eeg():
    decoder, said = with_warnings(neurosep.Decoder.train, **study(late=2 * SIDE_RATE))
    report = succeeds("train", "trials.csv", "-o", "d.npz")
    assert said == as_in_python(report)
    assert "trial 2 is left out" in said[0] and any("2.0 s too late" in each for each in said)
    np.testing.assert_array_equal(decoder.weights, neurosep.Decoder.load("d.npz").weights)
    assert (decoder.correlation, decoder.chance) == (report["correlation"], report["chance"])
    assert decoder.report["attention"] == report["attention"]


def test_decode_and_test():
    trials = study()
    succeeds("train", "trials.csv", "-o", "d.npz")
    decoder = neurosep.Decoder.load("d.npz")
    side, said = with_warnings(decoder.decode, trials["eeg"][2], SIDE_RATE)
    report = succeeds("decode", "eeg3.npy", "--eeg-rate", 64, "--decoder", "d.npz", "-o", "h.npy")
    np.testing.assert_array_equal(side.astype(np.float32), np.load("h.npy"))
    assert len(said) == 2 and [f"eeg3.npy: {each}" for each in said] == report["warnings"]

    scores, said = with_warnings(neurosep.test, decoder, **trials, windows=[1, 30])
    report = succeeds("test", "trials.csv", "--decoder", "d.npz", "--windows", "1,30", "-o", "out")
    assert len(said) == 4 and said == as_in_python(report)
    assert scores.report["accuracy"] == report["accuracy"]
    assert scores.accuracy[1] > 0.8 and scores.accuracy[30] is None
    assert scores.correlation == report["correlation"] > scores.chance
    written = pd.read_csv("out/decisions.csv", dtype={"trial": str})
    pd.testing.assert_frame_equal(pd.DataFrame(scores.decisions), written, check_dtype=False)


def test_trf():
    result, said = with_warnings(neurosep.trf, **study(), lags=(0, 300))
    report = succeeds("trf", "trials.csv", "--lags", "0,300", "-o", "out")
    assert len(said) == 2 and said == as_in_python(report)
    written = pd.read_csv("out/trf.csv")["weight"]
    np.testing.assert_allclose(result.weights.swapaxes(0, 1).ravel(), written, rtol=1e-5)
    assert result.lags[result.weights[0, 0].argmax()] == 125


@pytest.mark.slow
def test_separate():
    low, high = duo(6)
    side = np.random.default_rng(0).standard_normal(len(envelope(low)))
    side[100:140] = np.nan
    sf.write("mix.wav", low + high, RATE, "FLOAT")
    np.save("h.npy", side)
    result, said = with_warnings(neurosep.separate, low + high, RATE, side)
    report = succeeds("separate", "mix.wav", "--side", "h.npy", "-o", "out")
    assert len(said) == 2 and said == report["warnings"]
    np.testing.assert_array_equal(result.target, sf.read("out/target.wav", dtype="float32")[0])
    assert (result.p_value, result.confidence) == (report["p_value"], report["confidence"])


def test_cluster():
    points, classes = blobs(120)
    table = pd.DataFrame(points, columns=list("abc")).assign(kind=np.array(list("xyz"))[classes])
    table.loc[3, "a"], table.loc[5, list("abc")], table.loc[7, "b"] = 99, np.nan, 5000
    table.to_csv("t.csv", index=False)
    result, said = with_warnings(neurosep.cluster, table, "1-3", labels="kind", missing={"a": 99})
    flags = ["-k", "1-3", "--labels", "kind", "--missing", "a=99"]
    report = succeeds("cluster", "t.csv", *flags, "-o", "out")
    # The command counts a file's lines, of which the header is the first.
    assert len(said) == 3 and said == [x.replace("line 9", "line 8") for x in as_in_python(report)]
    written = pd.read_csv("out/clusters.csv")
    np.testing.assert_array_equal(result.clusters, written["cluster"].fillna(0))
    assert (result.report["bic"], result.report["ari"]) == (report["bic"], 1)

    result.save("model.npz")
    for model in (result, "model.npz"):
        again = neurosep.cluster({name: table[name][10:] for name in "cab"}, model=model)
        np.testing.assert_array_equal(again.clusters, result.clusters[10:])


@pytest.mark.parametrize("family", ["auto", "lowrank"])
def test_the_estimator_has_the_commands_families(family):
    points, classes = wide_groups([30, 30, 20])
    model = neurosep.GaussianMixture(3, covariance_type=family, random_state=0).fit(points)
    assert adjusted_rand_score(classes, model.predict(points)) == 1
    assert (model.covariance_type_, model.covariances_.shape) == ("lowrank", (40, 40))
    assert neurosep.cluster(points, 3, covariance=family).report["covariance"] == "lowrank"


NOISE = np.random.default_rng(0).standard_normal((3, 20 * SIDE_RATE, 4))
MIX, HEARD = sum(duo(2)), NOISE[..., 0]
MISTAKES = {
    "side_rate": lambda: neurosep.separate(MIX, RATE, HEARD[0], side_rate=64),
    "components": lambda: neurosep.separate(MIX, RATE, HEARD[0], separator="spatial", components=4),
    "band": lambda: neurosep.Decoder.train(NOISE, HEARD, 64, band=[1]),
    "audio_rate": lambda: neurosep.Decoder.train(NOISE, HEARD, 64, feature="activations"),
    "channels": lambda: neurosep.Decoder.train(NOISE, HEARD, 64).decode(NOISE[0, :, :3], 64),
    "rereference": lambda: neurosep.trf(NOISE, HEARD, 64, rereference="Cz"),
    "columns": lambda: neurosep.cluster({"a": list("xyzxyz"), "b": range(6)}, 2, exclude="b"),
    "exclude": lambda: neurosep.cluster({"a": list("xyzxyz")}, 2, columns="a"),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("keyword", MISTAKES)
def test_an_error_names_a_keyword_in_python_and_a_flag_in_the_command(keyword):
    with pytest.raises(ValueError, match=keyword) as caught:
        MISTAKES[keyword]()
    assert "--" not in str(caught.value)
    assert "--" + keyword.replace("_", "-") in with_flags(caught.value.message)
