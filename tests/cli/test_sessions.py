"""`live` with real LSL streams, on the loopback, and with JACK's dummy device."""

import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import psutil
import pylsl
import pytest
import soundfile as sf

from benchmarks.rig import JACK_RATE, Amplifier, jack_ports
from tests.cli.listener import NAMES, attend_to_the_left
from tests.cli.sessions import SOUND, began, published_by, report_of, session, wait_until_recorded
from tests.support import (
    COMMAND,
    RATE,
    SIDE_RATE,
    audio,
    improvement,
    in_process_of_its_own,
    refuses,
    succeeds,
    wait_for,
)

STEMS = ["--stem", "left.wav", "--stem", "right.wav"]


@pytest.mark.slow
def test_eeg_that_is_cut_off_and_restored_steers_again_and_a_replay_decides_the_same(name):
    left, _, eeg = attend_to_the_left(26)
    stem = Path("left.wav").rename(f"{name}.wav").name
    streamed, labels = np.c_[eeg[:, ::-1], eeg[:, 0]], [*NAMES[::-1], "ECG"]
    words = ["--eeg", f"lsl:{name}", "--decoder", "decoder.npz", "--stem", stem, *STEMS[2:]]
    first = Amplifier(name, streamed, SIDE_RATE, labels)
    with session("mix.wav", *words) as process:
        with first:
            first.start = start = began()
            inlet = wait_for(lambda: published_by(process, [stem, "right.wav"]))
            wait_until_recorded(6)
        wait_until_recorded(12)
        with Amplifier(name, streamed, SIDE_RATE, labels, start):
            wait_until_recorded(23)
            published, stamps = inlet.pull_chunk(as_numpy=True)
            report = report_of(process)

    assert not audio("out/residual.wav")[11 * RATE : 12 * RATE].any()
    ends = (x[-3 * RATE :] for x in (left, audio("out/target.wav"), audio("mix.wav")))
    assert improvement(*ends) > 15
    assert report["duration"] == 26 and report["signal_missing"] > 5

    table = pd.read_csv("out/attention.csv")
    rows = np.abs(table.time.to_numpy() - (stamps - start)[:, None]).argmin(axis=1)
    assert len(published) > 40 and np.ptp(published) > 0.9
    np.testing.assert_allclose(published, table.iloc[rows, 1:], atol=1e-3)

    raw = mne.io.read_raw("out/recording/eeg.vhdr", verbose="error")
    assert (raw.ch_names, raw.info["sfreq"]) == (labels, SIDE_RATE)
    recorded = 1e6 * raw.get_data("Fz")[0]
    before, after = (
        np.abs(eeg[:, 0] - recorded[at]).argmin() - at for at in (3 * SIDE_RATE, 22 * SIDE_RATE)
    )
    assert abs(before) <= 6 and abs(after - before) <= 1  # samples by which it is out of step

    succeeds("live", "out", "-o", "again")
    assert Path("again/attention.csv").read_text() == Path("out/attention.csv").read_text()
    np.testing.assert_array_equal(
        np.load("again/side.npz")["side"], np.load("out/side.npz")["side"]
    )


@pytest.mark.slow
def test_the_record_is_of_what_was_heard_when_the_steering_stalls_and_then_dies(name):
    attend_to_the_left(22)
    side = np.load("side.npy")[:, None]
    words = ["mix.wav", "--side", f"lsl:{name}", *STEMS]
    with Amplifier(name, side, SIDE_RATE) as amplifier, session(*words) as process:
        amplifier.start = began()
        (worker,) = psutil.Process(process.pid).children()
        for seconds, act in {5: worker.suspend, 11: worker.resume, 15: worker.kill}.items():
            wait_until_recorded(seconds)
            act()
        report = report_of(process, status=1)
    table = pd.read_csv("out/attention.csv")
    times = np.arange(0, 22, 0.1)
    is_said = table["left.wav"].to_numpy()[np.searchsorted(table.time, times, "right") - 1] != 0.5
    is_heard = audio("out/residual.wav").reshape(len(times), -1).any(axis=1)
    assert np.mean(is_said == is_heard) > 0.95 and not is_said[-1] and not is_said[100]
    assert report["steered"] == pytest.approx(is_heard.mean(), abs=0.05)
    succeeds("live", "out", "--duration", 15, "-o", "again")
    np.testing.assert_allclose(
        *(audio(f"{folder}/enhanced.wav")[: 15 * RATE] for folder in ("out", "again")), atol=1e-5
    )


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_however_a_session_ends_its_recording_opens_and_is_never_replaced(name, ending):
    attend_to_the_left(120)
    words = ["mix.wav", "--side", f"lsl:{name}", *STEMS]
    with Amplifier(name, np.load("side.npy")[:, None], SIDE_RATE) as amplifier:
        with session(*words) as process:
            amplifier.start = began()
            wait_until_recorded(7, SOUND.with_name("stem_2.wav"))  # This file is saved last.
            process.send_signal(ending)
            if ending != signal.SIGKILL:
                samples = round(report_of(process)["duration"] * RATE)
                whole = audio("out/target.wav") + audio("out/residual.wav")
                np.testing.assert_allclose(whole, audio("mix.wav")[:samples], atol=1e-6)
        replayed = succeeds("live", "out", "-o", "again")
        assert replayed["duration"] >= 7 and replayed["attended"] == "left.wav"
        if ending == signal.SIGKILL:
            assert not Path("out/report.json").exists()
            kept = SOUND.read_bytes()
            again = ["live", *words, "--duration", 1, "-o", "out"]
            assert "holds a session's recording" in in_process_of_its_own(*again).stderr
            assert in_process_of_its_own(*again, "--overwrite").returncode == 0
            assert Path("out/recording_1/sound.wav").read_bytes() == kept


@pytest.mark.slow
def test_a_stream_with_stamps_of_its_own_is_timed_by_its_arrival(name):
    attend_to_the_left(3)
    outlet = pylsl.StreamOutlet(pylsl.StreamInfo(name, "", 1, 0, "int16", ""))
    assert "add --side-rate" in refuses("live", "mix.wav", "--side", f"lsl:{name}")
    with session("mix.wav", "--side", f"lsl:{name}", "--side-rate", 20, *STEMS) as process:
        while process.poll() is None:
            outlet.push_sample([7], time.time())
            time.sleep(0.05)
        assert "its arrival was timed" in str(report_of(process)["warnings"])
    assert np.mean(np.fromfile("out/recording/side.eeg", "<f4") == 7) > 0.5


@pytest.mark.slow
def test_a_stream_that_is_not_at_its_stated_rate_is_told_of(name):
    attend_to_the_left(6)
    with Amplifier(name, np.ones((9999, 1)), SIDE_RATE, nominal_srate=128) as amplifier:
        amplifier.start = pylsl.local_clock()
        done = in_process_of_its_own("live", "mix.wav", "--side", f"lsl:{name}", *STEMS)
    assert "said to be at 128 Hz, but came at 6" in done.stderr


@pytest.mark.slow
def test_a_missing_ambiguous_or_unfit_stream_gets_one_line_that_lists_what_there_is(name):
    attend_to_the_left(3)
    words = ["live", "mix.wav", "--decoder", "decoder.npz", "--eeg"]
    twins = [
        Amplifier(name, np.zeros((1, 2)), 500, ["C3", "C4"], source_id=f"{name}{x}") for x in "ab"
    ]
    with twins[0], twins[1]:
        missing = in_process_of_its_own(*words, "lsl:nothing")
        (line,) = missing.stderr.splitlines()
        assert missing.returncode == 1 and f"lsl:{name} (EEG, 2 channels, 500 Hz" in line
        assert f"source_id {name}b" in refuses(*words, f"lsl:{name}")
        assert "Its channels are C3, C4" in refuses(*words, f"lsl:{name}a")
        listing = in_process_of_its_own("live", "--list")
        assert listing.stdout.count(f"lsl:{name} (") == 2
    assert not Path("live").exists()


@pytest.mark.slow
def test_a_device_is_heard_and_played_to_and_the_terminal_shows_how_it_goes(name, jack):
    """One run plays the mixture as it is, into the microphones of another."""
    attend_to_the_left(8)
    screen, terminal = pty.openpty()
    words = ["device:system", "--side", f"lsl:{name}", "--play", "system"]
    with Amplifier(name, np.zeros((1, 1)), SIDE_RATE), session(*words, stderr=terminal) as process:
        wait_until_recorded(0.1)
        microphones, own = sorted(jack_ports("in")), jack_ports("out")
        playing = ["mix.wav", "--side", "side.npy", "--play", "system", "--boost", "0", "--json"]
        playing += ["-o", "played"]
        with subprocess.Popen([*COMMAND, "live", *playing], stdout=subprocess.PIPE) as player:
            wait_for(lambda: len(jack_ports("out") - own) == 2)
            for ports in zip(sorted(jack_ports("out") - own), microphones, strict=True):
                subprocess.run(["jack_connect", *ports], check=True)
            assert json.loads(player.communicate()[0])["duration"] == 8
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])
    assert report["status"] == "done" and report["device_latency_ms"] > 0
    assert "the mixture | in -100 dB, out -100 dB | side MISSING |" in os.read(screen, 999).decode()

    played, heard = audio("played/enhanced.wav"), audio(SOUND)
    assert len(played) == 8 * JACK_RATE  # as the device takes no other rate
    sent = {tuple(sample) for sample in played.round(5)}
    came = [tuple(sample) in sent for sample in heard[heard.any(axis=1)].round(5)]
    assert len(came) > JACK_RATE and np.mean(came) > 0.9
    assert sf.info("out/target.wav").format == "WAV"


@pytest.mark.slow
def test_a_missing_device_is_named_and_one_that_goes_leaves_a_whole_result(jack):
    attend_to_the_left(60)
    steering = ["--side", "side.npy", "--side-rate", SIDE_RATE]
    for words, complaint in {
        "device:USB": "system (JACK Audio Connection Kit, 2 in, 2 out, 48000 Hz)",
        "device:system --microphones 1,3": "has inputs 1 to 2",
        "device:system --audio-rate 16000": "cannot be opened at 16000 Hz",
    }.items():
        done = in_process_of_its_own("live", *words.split(), *steering)
        assert done.returncode and complaint in done.stderr.splitlines()[-1]
    with session("device:system", *steering) as process:
        wait_until_recorded(1)
        jack.terminate()
        assert "the sound stopped" in report_of(process, status=1)["error"]
    assert sf.info("out/target.wav").duration >= 1
