"""`trials`. The manual's walk-through runs it on a set that MNE-BIDS wrote."""

import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import soundfile as sf

from tests.files.writers import write_edf
from tests.support import (
    RATE,
    SIDE_RATE,
    eeg_for,
    envelope,
    in_process_of_its_own,
    invoke,
    refuses,
    succeeds,
    talkers,
    trial,
)

SOUND = "set/stimuli/audio/"
RECORDING = "set/sub-01/ses-2/eeg/sub-01_ses-2_task-story_eeg.edf"


def bids(events, participants="participant_id\tside\tage\nsub-01\tleft\tn/a\n"):
    """One listener, who hears a.wav twice."""
    for folder in ("set/stimuli/audio", "set/sub-01/ses-2/eeg"):
        Path(folder).mkdir(parents=True)
    voices = talkers(15)
    for name, voice in zip("ab", voices, strict=True):
        sf.write(f"set/stimuli/audio/{name}.wav", voice, RATE)
    heard = np.tile(np.pad(envelope(voices[0]), (2 * SIDE_RATE, 0)), 2)
    eeg = 100 * eeg_for(heard, np.random.default_rng(0), channels=4)
    signals = dict(zip(["Fz", "Cz", "Pz", "Oz"], eeg.T, strict=True))
    write_edf(RECORDING, signals, 34)
    Path("set/dataset_description.json").write_text('{"Name": "x", "BIDSVersion": "1.9.0"}')
    Path("set/participants.tsv").write_text(participants)
    Path("set/task-story_events.tsv").write_text("\n".join(map("\t".join, events)) + "\n")


def as_events(ignored, attended):
    kinds = [(ignored, "audio/b.wav"), (attended, "audio/a.wav")]
    rows = ([onset, "15", *kind] for onset in ("2", "19") for kind in kinds)
    return [["Onset", "duration", "trial_type", "stim_file"], *rows]


@pytest.mark.parametrize(
    "events",
    [
        [
            ["onset", "duration", "stim_file", "masker_file"],
            ["0.5", "0", "cross.png", "n/a"],
            ["2", "0.002", "audio/a.wav", "audio/b.wav"],
            ["19.0", "15", "stimuli/audio/a.wav", "audio\\b.wav"],
            ["33", "n/a", "n/a", "n/a"],
        ],
        as_events("Unattended", "attended"),
        as_events("speech/ignored", "speech/attended"),
        as_events("maskeronset", "target_with_masker"),
    ],
)
def test_a_bids_set_gives_a_table_that_trains_from_another_folder(events):
    bids(events)
    report = succeeds("trials", "set", "-o", "tables/trials.csv")
    assert (report["kind"], report["trials"], report["listeners"]) == ("BIDS", 2, 1)
    table = pd.read_csv("tables/trials.csv")
    assert table["onset"].tolist() == [2, 19] and "duration" not in table and "age" not in table
    assert set(table["ignored"]) == {"../set/stimuli/audio/b.wav"}
    assert table.loc[0, ["listener", "session", "data_set_side"]].tolist() == ["sub-01", 2, "left"]
    assert succeeds("train", "tables/trials.csv", "-o", "d.npz")["correlation"] > 0.7
    assert succeeds("trials", "set", "-o", "tables/trials.csv")["status"] == "up to date"


def test_cues_ends_and_lone_maskers_are_no_trials():
    events = [("1", "cue", "cue"), ("2", "aid_off", "a"), ("3", "masker", "b")]
    events += [("17", "sound_offset", "a"), ("19", "with_masker", "a")]
    rows = ([onset, kind, f"audio/{name}.wav"] for onset, kind, name in events)
    bids([["onset", "trial_type", "stim_file"], *rows])
    sf.write("set/stimuli/audio/cue.wav", np.sin(np.arange(RATE // 5)), RATE)
    assert len(succeeds("trials", "set", "-o", "trials.csv")["warnings"]) == 3
    assert pd.read_csv("trials.csv")["onset"].tolist() == [2, 19]


def test_two_sounds_at_once_are_refused_until_one_is_chosen():
    bids(as_events("left", "right"))
    line = refuses("trials", "set")
    assert "--where trial_type=left" in line and "left (2×), right (2×)" in line
    assert "Choose among trial_type: left" in refuses("trials", "set", "--where", "trial_type=up")
    assert "no column 'ear'" in refuses("trials", "set", "--where", "ear=left")
    succeeds("trials", "set", "--where", "Trial_Type=RIGHT", "--where", "task=story")
    table = pd.read_csv("trials.csv")
    assert (
        table[["stimulus", "ignored"]].to_numpy().tolist()
        == [[SOUND + "a.wav", SOUND + "b.wav"]] * 2
    )


@pytest.mark.parametrize(
    ("column", "other", "onsets"),
    [
        ("trial_type", "button_press", ("9", "17.5")),
        ("event_type", "Response/R  1", ("17.5", "33")),
        ("trigger_type", "maskeronset", ("5", "22")),
    ],
)
def test_events_of_other_types_are_listed_and_left_out(column, other, onsets):
    rows = [[at, "story", "audio/a.wav"] for at in ("2", "19")]
    rows += [[at, other, "audio/a.wav"] for at in onsets]
    bids([["onset", column, "stim_file"], *rows, ["1", "fixation", "n/a"]])
    events = succeeds("trials", "set")["events"]
    assert pd.read_csv("trials.csv")["onset"].tolist() == [2, 19]
    counts = {each["kind"]: (each["events"], "trials" in each["outcome"]) for each in events}
    wanted = {"story": (2, True), other: (2, False), "fixation": (1, False)}
    assert counts == {f"{column}={kind}": count for kind, count in wanted.items()}
    assert f"events with {column}=story (2×) are taken as trials" in invoke("trials", "set")[1]


@pytest.mark.parametrize("onset", ["n/a", "Infinity", "-inf", "1e308"])
def test_an_event_with_an_impossible_onset_is_named(onset):
    bids([["onset", "stim_file"], [onset, "audio/a.wav"]])
    assert "audio/a.wav has no onset" in refuses("trials", "set")


def test_events_that_overlap_are_refused_whatever_they_are_called():
    bids([["onset", "code", "stim_file"], ["2", "11", "audio/a.wav"], ["9", "64", "audio/a.wav"]])
    assert "--where code=11" in refuses("trials", "set")
    assert succeeds("trials", "set", "--where", "code=11")["trials"] == 1


@pytest.mark.parametrize(
    ("stated", "marker", "wanted"), [("1", "0", []), ("4", "4", []), ("8", "0", [8])]
)
def test_a_triggers_length_cuts_no_trial(stated, marker, wanted):
    bids([["onset", "duration", "stim_file"], ["1", marker, "n/a"], ["2", stated, "audio/a.wav"]])
    succeeds("trials", "set")
    assert list(pd.read_csv("trials.csv").get("duration", [])) == wanted


def test_patterns_name_the_sounds_of_a_set_that_has_no_stim_file():
    rows = [["2", "a", "7"], ["9", "blink", "n/a"], ["19", "a", "n/a"]]
    bids([["onset", "trial_type", "rival"], *rows])
    assert "--stimulus 'stimuli/{trial_type}.wav'" in refuses("trials", "set")
    assert "no column 'story'" in refuses("trials", "set", "--stimulus", "{story}.wav")
    shutil.copy(SOUND + "b.wav", "set/stimuli/01_story_007.wav")
    patterns = [
        "--stimulus",
        "stimuli/audio/{trial_type}.wav",
        "--ignored",
        "{sub}_{task}_{rival:03}.wav",
    ]
    assert "blink.wav" in succeeds("trials", "set", *patterns)["warnings"][0]
    table = pd.read_csv("trials.csv", keep_default_na=False)
    assert table["stimulus"].tolist() == [SOUND + "a.wav"] * 2
    assert table["ignored"].tolist() == ["set/stimuli/01_story_007.wav", ""]
    assert "blink.wav" in refuses("trials", "set", *patterns, "--where", "trial_type=blink")


def test_only_a_table_whose_entities_the_recording_has_applies():
    bids(as_events("ignored", "attended"))
    for sibling in ("task-story_acq-ear", "task-story_run-2", "task-rest"):
        Path(RECORDING).with_name(f"sub-01_ses-2_{sibling}_events.tsv").write_text("onset\n7\n")
    assert succeeds("trials", "set")["trials"] == 2
    Path("set/sub-01/sub-01_events.tsv").write_text("onset\tstim_file\n3\taudio/a.wav\n")
    assert succeeds("trials", "set", "--overwrite")["trials"] == 1


def test_gzipped_files_train_as_plain_ones_do_and_leave_nothing_behind():
    bids([["onset", "stim_file"], ["2", "audio/a.wav"], ["19", "audio/a.wav"]])
    succeeds("trials", "set", "-o", "plain.csv")
    wanted = succeeds("train", "plain.csv", "-o", "plain.npz")["correlation"]
    for path in map(Path, [RECORDING, SOUND + "a.wav"]):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    succeeds("trials", "set", "--stimulus", "{stim_file}.gz")
    Path("scratch").mkdir()
    scratch = os.environ | {"TMPDIR": str(Path("scratch").resolve())}
    done = in_process_of_its_own("train", "trials.csv", "-o", "d.npz", "--json", env=scratch)
    assert json.loads(done.stdout)["correlation"] == pytest.approx(wanted)
    assert not list(Path("scratch").iterdir())
    Path(f"{RECORDING}.gz").write_bytes(Path(f"{RECORDING}.gz").read_bytes()[:999])
    assert "eeg.edf.gz: The file cannot be read as a gzip file" in refuses(
        "train", "trials.csv", "-o", "e.npz"
    )


@pytest.mark.parametrize("name", [RECORDING, SOUND + "a.wav", "set/task-story_events.tsv"])
@pytest.mark.parametrize("is_link", [True, False])
def test_a_file_that_datalad_has_not_fetched_is_named(name, is_link):
    bids(as_events("ignored", "attended"))
    Path(name).unlink()
    if is_link:
        Path(name).symlink_to("../.git/annex/objects/MD5E-s1--0")
    else:
        Path(name).write_text("/annex/objects/MD5E-s1--0\n")
    line = refuses("trials", "set")
    assert name in line and "datalad get" in line


def test_what_a_folder_lacks_is_named():
    assert "no such folder" in refuses("trials", "set")
    bids([["onset", "duration", "stim_file"], ["2", "15", "lost.wav"]])
    line = refuses("trials", "set")
    assert "events.tsv: An event or a pattern names lost.wav, which is not in" in line
    assert "neither BIDS" in refuses("trials", "set/stimuli")
    Path("set/task-story_events.tsv").write_text("onset\tduration\n2\t15\n")
    assert "stim_file" in refuses("trials", "set")


def cells(rows):
    grid = np.empty((len(rows), len(rows[0])), object)
    for place in np.ndindex(grid.shape):
        grid[place] = rows[place[0]][place[1]]
    return grid


@pytest.mark.parametrize("features", [["Envelope"], ["pitch", "env unattended", "env attended"]])
def test_a_cnd_set_gives_a_table_that_trains(features):
    Path("set/dataCND").mkdir(parents=True)
    eeg, heard = zip(*(trial(12, seed) for seed in range(3)), strict=True)
    rows = [[np.roll(x, 99 * n)[:, None] for x in heard] for n in range(len(features))][::-1]
    stim = {"data": cells(rows), "names": cells([features]), "fs": SIDE_RATE, "condIdxs": [1, 2, 1]}
    scipy.io.savemat(
        "set/dataCND/dataStim.mat", {"stim": stim | {"condNames": cells([["a", "bb"]])}}
    )
    for number, own in {2: eeg, 10: [eeg[0] + 1, np.zeros((0, 0)), eeg[2] + 1]}.items():
        recording = {"data": cells([own]), "fs": SIDE_RATE}
        scipy.io.savemat(f"set/dataCND/dataSub{number}.mat", {"eeg": recording})
    succeeds("trials", "set")
    table = pd.read_csv("trials.csv")
    assert table["listener"].tolist() == ["Sub2"] * 3 + ["Sub10"] * 2
    assert table["condition"].tolist() == ["a", "bb", "a", "a", "a"]
    assert ("ignored" in table) == (len(features) > 1)
    assert succeeds("train", "trials.csv", "--by", "listener", "-o", "d")["correlation"] > 0.7


@pytest.mark.parametrize(
    ("recording", "attended", "ignored"),
    [
        ("dataCND/pre_dataSub3.mat", "dataCND/dataStim.mat", None),
        ("dataCND/dataSub03.mat", "stimCND/dataStim3.mat", "stimCND/dataStim3_unattended.mat"),
        ("dataParticipant_3.mat", "dataStim_3.mat", None),
    ],
)
def test_the_layouts_of_published_cnd_sets_are_read(recording, attended, ignored):
    """One trial's EEG runs on, and one's is short. The padding is cut, but is still stated."""
    for folder in ("set/dataCND", "set/stimCND"):
        Path(folder).mkdir(parents=True)
    eeg, heard = map(list, zip(*(trial(14, seed) for seed in range(4)), strict=True))
    heard[0], eeg[1], eeg[3] = heard[0][: 11 * SIDE_RATE], eeg[1][: 12 * SIDE_RATE], eeg[3][0]
    steps = {
        "paddingStartSample": SIDE_RATE,
        "processingPipeline": cells([["LPF", "PaddingRemoval"]]),
    }
    scipy.io.savemat(f"set/{recording}", {"eeg": {"data": cells([eeg]), "fs": SIDE_RATE} | steps})
    for name, sounds in [(attended, heard), (ignored, [x[::-1] for x in heard])][
        : 1 + bool(ignored)
    ]:
        stim = {"data": cells([sounds]), "fs": SIDE_RATE, "condIdxs": cells([["dry", "hrtf"] * 2])}
        scipy.io.savemat(f"set/{name}", {"stim": stim})
    Path(f"set/{recording}").with_name("dataSub9.mat").touch()
    assert len(succeeds("trials", "set")["warnings"]) == 2
    table = pd.read_csv("trials.csv")
    assert table["condition"].tolist() == ["dry", "hrtf", "dry"] and set(table["listener"]) == {
        "Sub3"
    }
    assert table["duration"].fillna(0).tolist() == [11, 12, 0]
    assert ("ignored" in table) == bool(ignored)
    assert succeeds("train", "trials.csv", "-o", "d.npz")["correlation"] > 0.7
    assert succeeds("trials", "set", "--where", "condition=dry", "--overwrite")["trials"] == 2
