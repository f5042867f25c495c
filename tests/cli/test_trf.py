from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from mtrf.model import TRF
from scipy import signal

from neurosep.decoding.preprocessing import filtered
from tests.support import refuses, succeeds

RATE, NAMES = 256, ["Fz", "Cz", "Pz", "T3", "T4"]
SCALP = np.array([1, 0.8, 0.3, -0.4, -0.4])
LAGS = np.arange(RATE // 2) / RATE
WAVE = np.exp(-(((LAGS - 0.18) / 0.03) ** 2)) - np.exp(-(((LAGS - 0.1) / 0.02) ** 2))  # in µV


def listen(seed, seconds=30):
    """The EEG in µV, and two standardised envelopes, of which the second counts a third."""
    rng = np.random.default_rng(seed)
    slow = signal.lfilter([1], [1, -0.8], rng.standard_normal((2, seconds * RATE)))
    heard = slow / slow.std()
    response = signal.lfilter(WAVE, 1, heard[0] + heard[1] / 3)
    return np.outer(SCALP, response) + 5 * rng.standard_normal((len(SCALP), len(response))), heard


def write_trials(as_fif=False, spoil=lambda raw, number: None):
    rows = []
    for number in range(4):
        eeg, heard = listen(number)
        name = f"{number}_raw.fif" if as_fif else f"{number}.npz"
        if as_fif:
            raw = mne.io.RawArray(1e-6 * eeg, mne.create_info(NAMES, RATE, "eeg"), verbose="error")
            spoil(raw, number)
            raw.save(name, verbose="error")
        else:
            np.savez(name, eeg=eeg, rate=RATE, channels=NAMES)
        np.savez(f"heard{number}.npz", a=heard[0], b=heard[1], rate=RATE)
        rows.append([name, f"heard{number}.npz::a", f"heard{number}.npz::b", "xy"[number // 2]])
    pd.DataFrame(rows, columns=["eeg", "stimulus", "ignored", "set"]).to_csv("t.csv", index=False)


def weights(role, channel):
    table = pd.read_csv("out/trf.csv").query("role == @role and channel == @channel")
    return table.groupby("lag_ms")["weight"].mean()


def spoil(raw, number):
    """Loud noise, where it is marked."""
    rng = np.random.default_rng(number)
    raw.set_annotations(mne.Annotations([5], [4], ["BAD_blink"]))
    raw._data[:, 5 * RATE : 9 * RATE] = 1e-3 * rng.standard_normal((5, 4 * RATE))
    if number == 1:
        raw.info["bads"] = ["Fz"]
        raw._data[0] = 3e-5 * rng.standard_normal(raw.n_times)


@pytest.mark.parametrize("as_fif", [False, True])
def test_a_known_response_is_found_in_the_recordings_units_despite_what_is_marked(as_fif):
    write_trials(as_fif, spoil)
    report = succeeds("trf", "t.csv", "-o", "out")
    assert (report["rate"], report["unit"]) == (128, "µV" if as_fif else None)
    for role, share in {"attended": 1, "ignored": 1 / 3}.items():
        found = weights(role, "Fz")
        true = 2 * share * np.interp(found.index / 1000, LAGS, WAVE, left=0)  # at half the rate
        np.testing.assert_allclose(found.iloc[:-1], true[:-1], atol=0.2)
    assert pd.read_csv("out/channels.csv").set_index("channel")["correlation"]["Cz"] > 0.7


def test_the_weights_are_mtrfpys_for_the_same_settings():
    write_trials()
    succeeds("trf", "t.csv", "--ridge", 0.1, "--band", "0,30", "-o", "out")
    trials = [[signal.resample_poly(x, 1, 2, axis=1) for x in listen(n)] for n in range(4)]
    eeg = [filtered(eeg, (0, 30), 128).T for eeg, _ in trials]
    peer = TRF(direction=1)
    peer.train(
        [heard.T / heard.std(axis=1) for _, heard in trials],
        eeg,
        128,
        -0.1,
        0.5,
        0.1 * 30,
        verbose=False,
    )
    for number, role in enumerate(["attended", "ignored"]):
        np.testing.assert_allclose(weights(role, "Cz"), peer.weights[number, :, 1] / 128, atol=0.03)


@pytest.mark.slow
def test_each_group_gets_its_response_and_the_report_draws_them_on_the_scalp():
    write_trials()
    succeeds("trf", "t.csv", "--by", "set", "-o", "out")
    assert list(pd.read_csv("out/trf.csv")) == [
        "set",
        "role",
        "channel",
        "lag_ms",
        "weight",
        "feature",
    ]
    claims = [finding["claim"] for finding in succeeds("report", "out")["findings"]]
    assert len(claims) == 2 and "(set: y)" in claims[1] and "in channel Fz" in claims[1]
    maps = Path("report/figures/trf_maps_2.svg").read_text(encoding="utf-8")
    assert "102 ms" in maps and "180 ms" in maps and "ignored" in maps
    assert "Crosse, M. J." in Path("report/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "start"),
    [
        ("--band 70,90", "t.csv: The band must be"),
        ("--feature pitch", "The value of --feature"),
        ("--feature activations", "Only decoders"),
        ("--lags 400,-100", "The lags must be"),
    ],
)
def test_a_bad_setting_is_not_blamed_on_the_output_folder(flags, start):
    write_trials()
    assert refuses("trf", "t.csv", *flags.split(), "-o", "out").startswith(f"error: {start}")
