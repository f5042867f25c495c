"""What users mark as bad, and channels under other names."""

from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
import soundfile as sf

from neurosep import Decoder
from neurosep.errors import InputError
from neurosep.files.inputs import InputFile
from neurosep.files.recordings.channels import Channels, pick_channels
from neurosep.files.recordings.excerpt import Excerpt
from neurosep.files.recordings.reading import read_recording
from tests.files.writers import write_brainvision
from tests.support import RATE, SIDE_RATE, eeg_for, envelope, succeeds, talkers, trial

NAMES = ["Fz", "Cz", "Pz", "Oz", "T7", "T8"]
BAD = slice(15 * SIDE_RATE, 35 * SIDE_RATE)


def raw_of(eeg, names=NAMES):
    return mne.io.RawArray(1e-6 * eeg.T, mne.create_info(names, SIDE_RATE, "eeg"), verbose="error")


def as_nan(eeg):
    eeg[BAD, :3] = np.nan
    eeg[BAD, 3:] = np.inf
    np.savez("eeg.npz", eeg=eeg, rate=SIDE_RATE)
    return "eeg.npz"


def as_annotation(eeg):
    raw = raw_of(eeg).set_annotations(mne.Annotations([15, 2], [20, 9], ["BadSegment", "badger"]))
    raw.save("eeg_raw.fif", overwrite=True, verbose="error")
    return "eeg_raw.fif"


def as_bad_interval(eeg):
    write_brainvision("eeg.vhdr", eeg.T, NAMES, SIDE_RATE, [])
    with Path("markers.vmrk").open("a") as markers:
        markers.write(f"Mk1=Bad Interval,Userdefined,{BAD.start + 1},{20 * SIDE_RATE},0\n")
    return "eeg.vhdr"


def as_bids_event(eeg):
    write_brainvision("sub-1_eeg.vhdr", eeg.T, NAMES, SIDE_RATE, [])
    Path("sub-1_events.tsv").write_text("onset\tduration\ttrial_type\n15\t20\tBAD_eyes\n")
    return "sub-1_eeg.vhdr"


@pytest.mark.parametrize("marked", [as_nan, as_annotation, as_bad_interval, as_bids_event])
def test_what_is_under_a_mark_changes_no_fit_and_no_score(marked):
    eeg, heard = trial(60, seed=0)
    np.savez("heard.npz", envelope=heard, rate=SIDE_RATE)
    found = []
    for number, artefact in enumerate([0, 500]):
        spoilt = eeg.copy()
        spoilt[BAD] += artefact * np.random.default_rng(0).standard_normal(spoilt[BAD].shape)
        Path("t.csv").write_text(f"eeg,stimulus\n{marked(spoilt)},heard.npz\n")
        succeeds("train", "t.csv", "-o", f"{number}.npz")
        tested = succeeds(
            "test", "t.csv", "--decoder", f"{number}.npz", "--windows", 2, "-o", number
        )
        assert tested["correlation"] > 0.8 and tested["accuracy"][0]["decisions"] == 20
        found.append(Decoder.load(f"{number}.npz").weights)
    np.testing.assert_array_equal(*found)
    assert not pd.read_csv("1/decisions.csv")["start"].between(15, 34.9).any()


def test_an_empty_channel_and_a_wholly_marked_trial_are_left_out_and_named():
    rows = ["id,eeg,stimulus"]
    for number in range(4):
        eeg, heard = trial(12, number)
        eeg[:, 2 if number else slice(None)] = np.nan
        np.savez(f"{number}.npz", eeg=eeg, heard=heard, rate=SIDE_RATE, channels=NAMES)
        rows.append(f"t{number},{number}.npz::eeg,{number}.npz::heard")
    Path("t.csv").write_text("\n".join(rows))
    trained = succeeds("train", "t.csv", "--held-out", "sides", "-o", "d.npz")
    for report in (trained, succeeds("test", "t.csv", "--decoder", "d.npz")):
        said = " ".join(report["warnings"])
        assert (
            "trial t0 is left out" in said and "marked bad is left out, namely channel Pz" in said
        )
        assert report["correlation"] > 0.7
    assert len(list(Path("sides").glob("*.npz"))) == 3


def test_a_bids_sidecar_marks_channels_and_an_edit_to_it_is_noticed():
    eeg, heard = trial(30, seed=0)
    np.savez("heard.npz", envelope=heard, rate=SIDE_RATE)
    write_brainvision("sub-1_eeg.vhdr", eeg.T, NAMES, SIDE_RATE, [])
    Path("t.csv").write_text("eeg,stimulus\nsub-1_eeg.vhdr,heard.npz\n")
    for status in ("good", "Bad"):
        Path("sub-1_channels.tsv").write_text(
            f"name\ttype\tstatus\nFz\tEOG\tn/a\nPz\tEEG\t{status}\n"
        )
        report = succeeds("train", "t.csv", "-o", "d.npz", "--overwrite")
        assert report["channels_used"] == NAMES[1:]
        assert ("marked bad is left out, namely channel Pz" in str(report["warnings"])) == (
            status == "Bad"
        )


@pytest.mark.parametrize(
    ("names", "wanted", "picks"),
    [
        (["T4", "EEG T3-Ref", "T5"], ["T7", "T8", "P7"], [1, 0, 2]),
        (["T3", "T7"], ["T7", "T3"], [1, 0]),
        (["Cz", "Fz", "CZ"], ["Cz", "Cz", "Fz"], [0, 2, 1]),
        (["Cz-0", "Fz", "Cz-1"], ["Cz", "Cz"], [0, 2]),
        (["Cz-0", "Fz", "Cz-1", "Pz", "ECG"], None, [0, 1, 2, 3]),
        (["Cz", "Fz", "Cz"], ["Cz"], "channels 1, 3 could all be"),
        (["T7-P7", "Fz"], ["T7"], "lacks channels"),
    ],
)
def test_electrodes_are_matched_under_older_and_repeated_names(names, wanted, picks):
    channels = Channels(names, len(names), range(len(names)))
    if isinstance(picks, str):
        with pytest.raises(InputError, match=picks):
            pick_channels(channels, None, wanted)
    else:
        assert pick_channels(channels, None, wanted)[0] == picks


def test_python_trains_on_epochs_and_audio_and_decodes_a_reordered_raw():
    voice = talkers(60)[0]
    raw = raw_of(eeg_for(envelope(voice), np.random.default_rng(0)))
    events = [[at * SIDE_RATE, 0, 1] for at in (1, 16, 31)]
    epochs = mne.Epochs(raw, events, None, -0.5, 15, None, preload=True, verbose="error")
    sounds = [voice[at * RATE :][: 15 * RATE] for at in (1, 16, 31)]
    sf.write("first.wav", sounds[0], RATE, "FLOAT")
    decoder = Decoder.train(epochs, ["first.wav", *sounds[1:]], audio_rate=RATE)
    assert decoder.channels == NAMES and decoder.correlation > 0.7

    later = raw.copy().crop(47).reorder_channels(NAMES[::-1]).rename_channels({"T7": "T3"})
    side = decoder.decode(later)
    np.testing.assert_allclose(side, decoder.decode(raw.get_data(tmin=47), SIDE_RATE), atol=1e-4)
    assert np.corrcoef(side[0], envelope(voice)[47 * SIDE_RATE :: 2])[0, 1] > 0.7
    with pytest.warns(UserWarning, match="never saw it"):
        assert decoder.decode(epochs).shape == (3, 1, 481)
    with pytest.raises(ValueError, match="needs audio_rate"):
        Decoder.train(epochs, sounds)


def test_a_mark_counts_in_epochs_as_it_does_in_their_recording():
    eeg, _ = trial(60, seed=1)
    Decoder.train([raw_of(trial(60, seed=2)[0])], [trial(60, seed=2)[1]]).save("d.npz")
    raw = raw_of(eeg).set_annotations(mne.Annotations([40], [5], ["BAD_eyes"]))
    events = np.array([[2 * SIDE_RATE, 0, 1], [35 * SIDE_RATE, 0, 1]])
    epochs = mne.Epochs(
        raw, events, None, -1, 20, None, reject_by_annotation=False, verbose="error"
    )
    epochs.save("eeg-epo.fif", verbose="error")
    flags = ["--decoder", "d.npz", "--trigger", 1, "--occurrence", 2, "-o", "h.npy"]
    succeeds("decode", "eeg-epo.fif", *flags)
    with pytest.warns(UserWarning, match="5.0 s"):
        sides = Decoder.load("d.npz").decode(epochs)
    for side in (sides[1, 0], np.load("h.npy")[0]):
        seconds = np.flatnonzero(side == 0) / 32
        assert [seconds.min(), seconds.max()] == pytest.approx([5, 10], abs=0.2)


def pop_in_fif(eeg):
    notes = mne.Annotations([15], [8], ["BAD_pop"], ch_names=[["Pz"]])
    raw_of(eeg).set_annotations(notes).save("eeg_raw.fif", overwrite=True, verbose="error")
    return "eeg_raw.fif"


def pop_in_epochs(eeg):
    raw = mne.io.read_raw(pop_in_fif(eeg), verbose="error")
    epochs = mne.Epochs(
        raw, [[0, 0, 1]], None, 0, 59, None, reject_by_annotation=False, verbose="error"
    )
    epochs.save("eeg-epo.fif", overwrite=True, verbose="error")
    return "eeg-epo.fif"


def pop_in_brainvision(eeg):
    write_brainvision("eeg.vhdr", eeg.T, NAMES, SIDE_RATE, [])
    with Path("markers.vmrk").open("a") as markers:
        markers.write(f"Mk1=Bad Interval,Userdefined,{15 * SIDE_RATE + 1},{8 * SIDE_RATE},3\n")
    return "eeg.vhdr"


def pop_in_bids(eeg):
    write_brainvision("sub-1_eeg.vhdr", eeg.T, NAMES, SIDE_RATE, [])
    Path("sub-1_events.tsv").write_text(
        "onset\tduration\ttrial_type\tchannel\n15\t8\tBAD_pop\tPz\n"
    )
    return "sub-1_eeg.vhdr"


@pytest.mark.parametrize("marked", [pop_in_fif, pop_in_epochs, pop_in_brainvision, pop_in_bids])
def test_a_mark_on_one_channel_leaves_the_others(marked):
    eeg, heard = trial(60, seed=0)
    Decoder.train([raw_of(trial(60, seed=2)[0])], [trial(60, seed=2)[1]]).save("d.npz")
    eeg[15 * SIDE_RATE : 23 * SIDE_RATE, 2] += 30 * np.sin(np.arange(8 * SIDE_RATE) / 3)
    succeeds("decode", marked(eeg), "--decoder", "d.npz", "-o", "h.npy")
    side, during = np.load("h.npy")[0], slice(15 * 32, 23 * 32)
    assert side.all() and np.corrcoef(side[during], heard[::2][during])[0, 1] > 0.8


@pytest.mark.parametrize(
    ("in_file", "in_table"),
    [
        ([f"{name}.." for name in NAMES], NAMES),
        (["A1", "A2", "A3", "A4", "A5", "A6"], NAMES),
        (["C1", "C2", "C3", "C4", "C5", "C6"], ["C3", "Cz", "Pz", "Oz", "T7", "T8"]),
        (NAMES, ["T8", "T7", "Pz", "Oz", "Cz", "Fz"]),
        (["Fz", "Cz", "E3", "Oz", "T7", "T8"], ["Cz", "Fz", "Oz", "Pz", "T7", "T8"]),
    ],
)
def test_a_bad_channel_is_found_under_the_name_that_the_sidecar_gives_it(in_file, in_table):
    write_brainvision("sub-1_eeg.vhdr", trial(5, 0)[0].T, in_file, SIDE_RATE, [])
    rows = [f"{name}\t{'bad' if name == 'Pz' else 'good'}\n" for name in in_table]
    Path("sub-1_channels.tsv").write_text("name\tstatus\n" + "".join(rows))
    recording = read_recording(InputFile(Path("sub-1_eeg.vhdr")), Excerpt(channels="1-6"))
    assert np.flatnonzero(recording.marked_bad).tolist() == [2]
