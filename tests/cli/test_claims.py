"""Designs that can make an effect out of nothing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from scipy import signal

from neurosep.decoding.memory import Memory
from neurosep.files.results.decoders import load_decoder, save_decoder
from neurosep.files.results.studies import find_files, read_study
from neurosep.study.analysis import analyse
from tests.support import (
    RATE,
    SIDE_RATE,
    audio,
    eeg_for,
    envelope,
    improvement,
    slow_noise,
    succeeds,
    talkers,
)

QUICK = ["--band", "0,14", "--windows", 5]
TEST = ["test", "trials.csv", "--windows", 5, "-o", "tested", "--decoder"]


def save(name, **arrays):
    np.savez(name, rate=SIDE_RATE, **arrays)


def save_rows(rows, name="trials.csv"):
    pd.DataFrame(rows).to_csv(name, index=False)


def noise_in_windows(hop, eeg="eeg.npz"):
    """Two minutes of noise on 24 channels, in trials of 20 s."""
    rng = np.random.default_rng(0)
    for name in "ab":
        save(f"{name}.npz", envelope=slow_noise(120 * SIDE_RATE, rng))
    noise = slow_noise((24, 120 * SIDE_RATE), rng)
    save("eeg.npz", eeg=noise)
    sounds = {"stimulus": "a.npz", "ignored": "b.npz", "duration": 20}
    starts = range(0, 101, hop)
    return noise, [{"eeg": eeg, "onset": at, "audio_onset": at} | sounds for at in starts]


def claims(*folders):
    report = succeeds("report", *folders, "--overwrite")
    return report["findings"][0], " ".join(report["warnings"])


@pytest.mark.parametrize("in_own_files", [False, True])
def test_overlapping_trials_of_noise_score_chance_and_count_once(in_own_files):
    noise, rows = noise_in_windows(hop=5)
    for row in rows if in_own_files else []:
        row["eeg"], start = f"{row['onset']}.npz", row.pop("onset") * SIDE_RATE
        save(row["eeg"], eeg=noise[:, start : start + 20 * SIDE_RATE])
    save_rows(rows)
    trained = succeeds("train", "trials.csv", *QUICK, "-o", "d.npz")
    tested = succeeds(*TEST, "d.npz")
    assert max(trained["correlation"], tested["correlation"]) < 0.18  # chance is 0 ± 0.06
    assert trained["attention"][0]["decisions"] == tested["accuracy"][0]["decisions"] == 120 / 5


@pytest.mark.parametrize(
    "change", [lambda x: x, lambda x: 1e-6 * signal.lfilter([1, 1], 1, x - x[0])]
)
def test_training_eeg_is_decoded_by_weights_that_never_saw_it(change):
    noise, rows = noise_in_windows(hop=20)
    save_rows(rows)
    trained = succeeds("train", "trials.csv", *QUICK, "-o", "d.npz")
    save("again.npz", eeg=change(noise))
    save_rows([row | {"eeg": "again.npz"} for row in rows])
    tested = succeeds(*TEST, "d.npz")
    assert tested["trained_on"] == tested["held_out"] == 6
    assert tested["correlation"] == pytest.approx(trained["correlation"], abs=0.02)

    # The whole recording spans all the folds.
    assert succeeds("decode", "again.npz", "--decoder", "d.npz", "-o", "h.npy")["held_out"]
    assert np.corrcoef(np.load("h.npy")[0], np.load("a.npz")["envelope"][::2])[0, 1] < 0.18


def test_what_an_older_decoder_has_learnt_counts_in_no_claim():
    save_rows(noise_in_windows(hop=20)[1])
    succeeds("train", "trials.csv", *QUICK, "-o", "d.npz")
    decoder = load_decoder(Path("d.npz"))
    save_decoder(Path("old.npz"), decoder._replace(memory=Memory(decoder.memory.fingerprints)))
    tested = succeeds(*TEST, "old.npz")
    assert (tested["trained_on"], tested["held_out"]) == (6, 0) and tested["correlation"] > 0.3
    finding, caveats = claims("tested")
    assert not finding["supported"] and "left out, because the decoder was trained" in caveats
    assert "trained on their EEG. This affects 6 trials" in caveats


def study(eeg_of, streams, **cells):
    """Seven listeners, each with three trials of 12 s, and the first stream always attended."""
    for name, stream in zip("ab", streams, strict=True):
        save(f"{name}.npz", envelope=stream)
    rows = []
    for listener in range(7):
        save(f"s{listener}.npz", eeg=eeg_of(listener))
        own = {"listener": listener, "eeg": f"s{listener}.npz", "stimulus": "a.npz"}
        times = ({"onset": at, "audio_onset": at, "duration": 12} for at in (0, 12, 24))
        rows += [own | {"ignored": "b.npz"} | cells | each for each in times]
    save_rows(rows)
    succeeds("train", "trials.csv", *QUICK, "--by", "listener", "-o", "decoders")
    succeeds(*TEST, "decoders")
    return claims("tested")


def test_one_recording_under_several_listeners_is_one_listener():
    streams = [envelope(voice).clip(0) for voice in talkers(36)]
    eeg = eeg_for(streams[0], np.random.default_rng(0))
    finding, caveats = study(lambda listener: (listener + 1) * eeg, streams)
    assert "With 1 listener" in finding["claim"] and "0 = 1 = …" in caveats


@pytest.mark.slow
@pytest.mark.parametrize("attends", [False, True])
def test_a_louder_stream_passes_only_if_it_is_truly_attended(attends):
    loud, soft = talkers(36)
    streams = [envelope(voice).clip(0) for voice in (1.5 * loud, soft)]
    followed = streams[0] if attends else envelope(1.5 * loud + soft).clip(0)
    rng = np.random.default_rng(0)
    finding, _ = study(lambda _: eeg_for(followed**0.6, rng, noise=2), streams)
    scores = pd.read_csv("tested/trials.csv")
    assert (scores["correlation"] - scores["rival_correlation"]).mean() > 0.15
    assert finding["supported"] == attends


def test_a_stream_that_is_louder_only_in_the_mix_does_not_pass():
    loud, soft = talkers(36)
    sf.write("mix.wav", 3 * loud + soft, RATE, "FLOAT")
    followed, rng = envelope(3 * loud + soft).clip(0) ** 0.6, np.random.default_rng(0)
    streams = [envelope(voice).clip(0) for voice in (loud, soft)]
    finding, _ = study(lambda _: eeg_for(followed, rng, noise=2), streams, mix="mix.wav")
    assert "evidence of attention" in finding["claim"] and not finding["supported"]


def batch(side_of, listeners=7):
    rows = []
    for trial in range(2):
        loud, soft = talkers(8, trial)
        sf.write(f"mix{trial}.wav", np.c_[2 * loud, soft], RATE, "FLOAT")
        sf.write(f"loud{trial}.wav", np.c_[2 * loud, 0 * soft], RATE, "FLOAT")
        for listener in range(listeners):
            np.save(f"h{listener}_{trial}.npy", side_of(2 * loud, soft, listener))
            sounds = {"mix": f"mix{trial}.wav", "reference": f"loud{trial}.wav"}
            rows.append({"listener": listener, "side": f"h{listener}_{trial}.npy"} | sounds)
    save_rows(rows, "jobs.csv")
    succeeds("batch", "jobs.csv", "--controls", "other-trial", "--jobs", 1, "-o", "separated")
    return claims("separated")


@pytest.mark.slow
def test_a_side_that_follows_the_mixture_does_not_beat_its_control():
    rng = np.random.default_rng(0)

    def side(loud, soft, _):
        heard = envelope(loud + soft)
        return heard / heard.std() + 5 * slow_noise(len(heard), rng)  # or the target is the mixture

    finding, _ = batch(side)
    means = pd.read_csv("separated/summary.csv").fillna({"control": ""}).groupby("control")
    own, other_trial = means["si_sdr_improvement"].mean()
    assert own > other_trial + 3 and not finding["supported"]


@pytest.mark.slow
def test_one_side_under_several_listeners_is_one_listener():
    _, caveats = batch(lambda loud, _, listener: (listener + 1) * envelope(loud), listeners=2)
    assert "count as one: 0 = 1." in caveats


@pytest.mark.slow
def test_one_table_with_a_switch_serves_training_testing_and_a_batch():
    """It has no mixture, and its rows start inside their sounds."""
    voices = talkers(48)
    for name, voice in zip("ab", voices, strict=True):
        sf.write(f"{name}.wav", voice, RATE, "FLOAT")
    is_second = np.arange(48 * SIDE_RATE) // (12 * SIDE_RATE) % 2
    attended = np.choose(is_second, [envelope(voice) for voice in voices])
    save("eeg.npz", eeg=np.pad(eeg_for(attended, np.random.default_rng(0)), [(320, 0), (0, 0)]))
    roles = [{"stimulus": "a.wav", "ignored": "b.wav"}, {"stimulus": "b.wav", "ignored": "a.wav"}]
    times = [{"onset": 5 + at, "audio_onset": at, "duration": 12} for at in range(0, 48, 12)]
    save_rows([{"eeg": "eeg.npz"} | roles[n % 2] | each for n, each in enumerate(times)])

    assert succeeds("train", "trials.csv", *QUICK, "-o", "d.npz")["correlation"] > 0.7
    tested = succeeds("test", "trials.csv", "--decoder", "d.npz", "--windows", "1,6")
    short, long = (each["switch_seconds"] for each in tested["accuracy"])
    assert tested["switches"] == 3 and short < 1.5 and 2 < long < 4
    assert 3 <= tested["mesd"] < 4

    assert not succeeds("batch", "trials.csv", "--decoder", "d.npz", "--jobs", 1)["warnings"]
    summary = pd.read_csv("separated/summary.csv")
    assert summary["held_out"].all() and summary["right_source_won"].all()
    last = slice(36 * RATE, None)
    target = audio(Path(summary["output"].iloc[-1], "target.wav"))
    assert improvement(voices[1][last], target, sum(voices)[last]) > 15
    assert succeeds("batch", "trials.csv", "--decoder", "d.npz", "--jobs", 1)["up_to_date"] == 4


@pytest.mark.parametrize("folder", ["tested", "trained"])
def test_only_units_with_one_decoder_between_them_are_taken_to_share_folds(folder):
    _, rows = noise_in_windows(hop=20)
    save_rows([row | {"listener": n % 2} for n, row in enumerate(rows)])
    succeeds("train", "trials.csv", *QUICK, "--by", "listener", "-o", "trained")
    succeeds(*TEST, "trained")
    study = read_study(find_files([Path(folder)]))
    assert analyse(study, "id", None).decoding.design.shares_folds
    assert not analyse(study, "listener", None).decoding.design.shares_folds
