"""Whatever the number or the damage, a command gives a sound result or one line."""

import shutil
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosep.cli import neurosep as command_group
from neurosep.cli.options import Numbers
from tests.support import RATE, blobs, duo, envelope, invoke, succeeds, trial

BRIEFLY = "--iterations 2 --contrastive-iterations 2"
CALLS = [
    f"separate mix.wav --side h.npy --side-rate 64 {BRIEFLY}",
    f"separate mix.wav --side h.npy --side-rate 64 --method paper {BRIEFLY}",
    "train trials.csv --eeg-rate 64 -o new.npz",
    "test trials.csv --eeg-rate 64 --decoder d.npz --windows 5",
    "decode eeg.npy --eeg-rate 64 --decoder d.npz -o side.npy",
    "cluster t.csv -k 3",
    "features mix.wav -o f.csv",
]
BY_EEG = f"separate mix.wav --eeg eeg.npy --eeg-rate 64 --onset 0 --decoder d.npz {BRIEFLY}"
EEG_FLAGS = ["--eeg-rate", "--onset", "--duration"]
FLOATS = [-1e308, -1, 0, 5e-324, 1e-300, 1e-9, 1e9, 1e308, "inf", "nan"]
SLOW = {"--iterations": 100_000, "--contrastive-iterations": 100_000}  # and sound, in minutes
# These must fit the inputs, so here is a value that does. Any other flag must take all its range.
FITTING = {
    "--side-rate": 64,
    "--side-start": 0,
    "--eeg-rate": 64,
    "--onset": 0,
    "--duration": {"separate": 2, "train": 24, "test": 24, "decode": 24},
    "--n-fft": 256,
    "--hop-length": 128,
    "--switch-every": "never",
    "--lags": "0,250",
    "--band": "1,8",
    "-k": 3,
}


def extremes(param):
    kind = param.type.each if isinstance(param.type, Numbers) else param.type
    if param.name == "k":
        return [0, 1, 60, 1000, 10**30, "1-1000", "9-2"]
    if not isinstance(kind, click.IntRange | click.FloatRange):
        return []
    bounds = [x for x in (kind.min, kind.max) if x not in (None, SLOW.get(param.opts[0]))]
    values = bounds + ([-1, 2**31, 10**30] if isinstance(kind, click.IntRange) else FLOATS)
    if getattr(param.type, "count", None) == 2:
        return [pair for x in values for pair in (f"0,{x}", f"{x},8", f"{x},{x}")]
    return values


def flags():
    for number, call in enumerate(CALLS):
        for param in command_group.commands[call.split()[0]].params:
            flag = param.opts[0]
            if extremes(param) and flag != "--occurrence":  # which needs a file with triggers
                own = BY_EEG if call.startswith("separate") and flag in EEG_FLAGS else call
                yield pytest.param(own, param, id=f"{call[:8]}{number}{flag}")


def is_in_range(param, value):
    try:
        param.type.convert(str(value), param, None)
    except click.BadParameter:
        return False
    return True


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        low, high = duo(2)
        sf.write("mix.wav", low + high, RATE)
        np.save("h.npy", envelope(low))
        for name, array in zip(["eeg.npy", "heard.npy"], trial(24, 0), strict=True):
            np.save(name, array)
        Path("trials.csv").write_text("eeg,stimulus\neeg.npy,heard.npy\n")
        Path("jobs.csv").write_text("id,mix,side\none,mix.wav,h.npy\ntwo,mix.wav,h.npy\n")
        pd.DataFrame(blobs()[0], columns=list("abc")).to_csv("t.csv", index=False)
        succeeds(*CALLS[2].split(), "-o", "d.npz")
        succeeds("cluster", "t.csv", "-k", 3, "-o", "clusters")
        succeeds(*CALLS[3].split(), "-o", "scored")
        succeeds("batch", "jobs.csv", *BRIEFLY.split(), "--jobs", 1, "-o", "jobs")
    return folder


@pytest.fixture(autouse=True)
def inputs(prepared):
    shutil.copytree(prepared, ".", dirs_exist_ok=True)


def is_accepted(*words):
    """Whether it gives a result, which must be finite. If not, it must say why in one line."""
    try:
        status, _, err = invoke(*words)
    except click.UsageError:
        return False
    complaints = [line for line in err.splitlines() if not line.startswith("warning: ")]
    assert (status, len(complaints)) in [(0, 0), (1, 1)], (words, err)
    written = [sf.read(path)[0] for path in Path().glob("separated/**/*.wav")]
    written += map(np.load, Path().glob("side.npy"))
    assert all(np.isfinite(values).all() for values in written), words
    return status == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("call", "param"), list(flags()))
def test_every_numeric_flag_takes_its_extremes(call, param):
    call, flag = [*call.split(), "--overwrite"], param.opts[0]
    accepted = [value for value in extremes(param) if is_accepted(*call, flag, value)]
    if flag in FITTING:
        fitting = FITTING[flag]
        assert is_accepted(*call, flag, fitting[call[0]] if flag == "--duration" else fitting)
    elif (call[0], flag) not in [("train", "--audio-rate"), ("test", "--audio-rate")]:  # no audio
        assert accepted == [value for value in extremes(param) if is_in_range(param, value)] != []


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("scale", [1e-320, 1e-300, 1e-40, 1e40, 1e300])
@pytest.mark.parametrize("call", CALLS[:6])
def test_values_of_any_size_give_the_same_result_or_are_refused(call, scale):
    def result():
        report = succeeds(*call.split(), "--overwrite")
        return np.hstack([report.get(key, 0) for key in ("confidence", "correlation", "sizes")])

    plain = result()
    for name in ("h.npy", "eeg.npy", "heard.npy"):
        np.save(name, scale * np.load(name))
    (scale * pd.read_csv("t.csv")).to_csv("t.csv", index=False)
    if 1e-100 < scale < 1e100:
        np.testing.assert_allclose(result(), plain, atol=0.02)
    else:
        is_accepted(*call.split(), "--overwrite")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("d.npz", f"{CALLS[4]} --overwrite"),
        ("d.npz", "train trials.csv --eeg-rate 64 -o d.npz --overwrite"),
        ("clusters/model.npz", "cluster t.csv --model clusters/model.npz --overwrite"),
        ("clusters/report.json", "cluster t.csv -k 3 -o clusters --overwrite"),
        ("jobs/one/report.json", "evaluate jobs/one --reference mix.wav"),
        ("jobs/one/target.wav", "evaluate jobs/one --reference mix.wav"),
        ("jobs/summary.csv", "report jobs --overwrite"),
        ("scored/report.json", "report scored --overwrite"),
        ("scored/trials.csv", "report scored --overwrite"),
    ],
)
@settings(max_examples=8)
@given(share=st.floats(0, 0.9999))
def test_every_stored_file_takes_its_truncations(prepared, name, call, share):
    whole = (prepared / name).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    accepted = is_accepted(*call.split())
    assert not (accepted and name.endswith((".npz", ".wav")))  # text may be cut at a line's end
    Path(name).write_bytes(whole)
    assert is_accepted(*call.split())
