import os
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf

from neurosep.dsp.segments import BLOCK
from neurosep.errors import InputError
from neurosep.files.audio.reading import open_audio
from neurosep.files.audio.sounds import stimulus_sound
from neurosep.files.inputs import InputFile
from tests.files.writers import write_media
from tests.support import duo, si_sdr, succeeds

RATE = 16_000
SOUND = sum(duo(4, rate=RATE))


def read(name):
    stream = open_audio(Path(name))
    samples = np.concatenate(list(stream.blocks()))
    assert (stream.rate, stream.samples) == (RATE, len(samples))
    return samples[:, 0]


def edit(name, change):
    Path(name).write_bytes(change(Path(name).read_bytes()))


def cut(name):
    edit(name, lambda whole: whole[: len(whole) * 2 // 3])


def assert_is_read_until_cut(name):
    assert si_sdr(SOUND, read(name)[: len(SOUND)]) > 10
    cut(name)
    with pytest.raises(InputError, match=f"^{name}: .*cut short"):
        read(name)


@pytest.mark.parametrize(
    "kind", ["wav", "rf64", "w64", "nist", "aiff", "au", "caf", "flac", "ogg", "mp3"]
)
def test_a_whole_file_is_read_and_a_cut_one_refused(kind):
    sf.write(name := f"a.{kind}", SOUND, RATE)
    assert len(read(name)) == len(SOUND)
    assert_is_read_until_cut(name)


@pytest.mark.parametrize(
    ("name", "codec", "picture"),
    [
        ("a.m4a", "aac", 0),
        ("a.mp4", "aac", 6),
        ("a.mka", "flac", 0),
        ("a.mkv", "flac", 4),
        ("a.mkv", "flac", 5),
        ("a.avi", "pcm_s16le", 4),
    ],
)
def test_a_videos_sound_is_read_in_step_and_refused_if_cut(name, codec, picture):
    write_media(name, SOUND, RATE, codec, picture_seconds=picture)
    assert len(read(name)) == len(SOUND)
    assert_is_read_until_cut(name)


def test_a_cut_is_noticed_behind_a_long_comment():
    with sf.SoundFile("a.wav", "w", RATE, 1) as file:
        file.title = file.artist = file.comment = "take seven " * 90
        file.write(SOUND)
    assert_is_read_until_cut("a.wav")


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.flac", "a.mp3"])
@pytest.mark.parametrize(
    ("before", "after"), [(b"ID3\4\0\0\0\0\1\0" + bytes(128), b""), (b"", b"TAG".ljust(128))]
)
def test_tags_around_a_file_are_no_fault(name, before, after):
    sf.write(name, SOUND, RATE)
    edit(name, lambda whole: before + whole + after)
    assert_is_read_until_cut(name)


@pytest.mark.parametrize("tag", [b"", b"ID3\3\0\0\0\0\0\2\0\0"])
def test_a_wav_that_is_cut_within_its_header_is_refused(tag):
    write_media("a.wav", SOUND, RATE, "pcm_s16le", title="a take")
    whole = tag + Path("a.wav").read_bytes()
    for length in range(1, 130):
        Path("a.wav").write_bytes(whole[:length])
        with pytest.raises(InputError):
            read("a.wav")


def test_anything_may_follow_an_mp3s_last_frame():
    sf.write("a.mp3", SOUND, RATE)
    edit("a.mp3", lambda whole: whole + b"ripped by a program of 1999" * 9)
    assert_is_read_until_cut("a.mp3")


def test_compressed_wavs_are_read_and_refused_if_cut():
    sf.write("gsm.wav", SOUND, RATE, "GSM610")
    write_media("mp3.wav", SOUND, RATE, "libmp3lame")
    for name in ("gsm.wav", "mp3.wav"):
        assert len(read(name)) / RATE == pytest.approx(4, abs=0.15)
        cut(name)
        with pytest.raises(InputError, match="cut short"):
            read(name)


def test_an_ogg_that_is_cut_between_pages_is_refused():
    sf.write("a.ogg", np.tile(SOUND, 3), RATE)
    edit("a.ogg", lambda whole: whole[: whole.rindex(b"OggS")])
    with pytest.raises(InputError, match="cut short"):
        read("a.ogg")


@pytest.mark.parametrize("name", ["a.wav", "a.rf64", "a.aiff"])
def test_files_end_to_end_are_refused(name):
    sf.write(name, SOUND, RATE)
    edit(name, lambda whole: 2 * whole)
    with pytest.raises(InputError, match="end to end"):
        read(name)


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "flac"), ("a.mov", "alac")])
def test_a_dropout_becomes_silence_and_what_follows_keeps_its_time(name, codec):
    write_media(name, SOUND, RATE, codec, picture_seconds=4, lost=(1, 2))
    samples = read(name)
    assert len(samples) == pytest.approx(len(SOUND), abs=RATE / 1000)
    assert not samples[round(1.4 * RATE) : round(1.9 * RATE)].any()
    assert si_sdr(SOUND[-RATE:], samples[-RATE:]) > 30


def test_sound_that_is_mostly_dropout_is_refused():
    write_media("a.mkv", SOUND, RATE, "flac", lost=(0.5, 3.5))
    with pytest.raises(InputError, match="most of the sound is missing"):
        read("a.mkv")


@pytest.mark.parametrize("name", ["a.mkv", "a.ogg"])
def test_several_tracks_are_refused(name):
    write_media(name, SOUND, RATE, "flac", tracks=2)
    with pytest.raises(InputError, match="has 2 audio tracks"):
        read(name)


@pytest.mark.parametrize(
    ("subtype", "places"), [("VORBIS", [0, 2, 1]), ("OPUS", [0, 2, 1, 5, 3, 4])]
)
def test_oggs_surround_channels_come_in_wavs_order(subtype, places):
    levels = 1 / np.arange(1, len(places) + 1)
    hum = 0.5 * np.sin(np.arange(2 * RATE) * 2 * np.pi * 80 / RATE)
    sf.write("a.ogg", np.outer(hum, levels), RATE, subtype)
    found = next(open_audio(Path("a.ogg")).blocks()).std(axis=0)
    np.testing.assert_allclose(found / found[0], levels[places], rtol=0.1)


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.m4a", "aac")])
def test_a_badly_encoded_tag_is_no_fault(name, codec):
    write_media(name, SOUND, RATE, codec, title="Gr????e")
    edit(name, lambda whole: whole.replace(b"Gr????e", b"Gr\xf6\xf6\xf6\xdfe"))
    assert len(read(name)) / RATE == pytest.approx(4, abs=0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse such names")
@pytest.mark.parametrize("kind", ["wav", "mp3"])
def test_a_name_need_not_be_utf_8(kind):
    sf.write(f"a.{kind}", SOUND, RATE)
    assert len(read(Path(f"a.{kind}").rename(os.fsdecode(b"\xe4.") + kind))) == len(SOUND)


def test_a_playlist_opens_no_other_file():
    sf.write("a.mp3", SOUND, RATE)
    Path("list.mp4").write_text("ffconcat version 1.0\nfile a.mp3\n")
    with pytest.raises(InputError, match="not audio that can be read"):
        read("list.mp4")


def test_blocks_need_neither_the_file_nor_memory_for_all_of_it():
    sound = np.random.default_rng(0).uniform(-1, 1, 24 * BLOCK + 5).astype(np.float32)
    sf.write("a.wav", sound, RATE, "FLOAT")
    tracemalloc.start()
    stream = open_audio(Path("a.wav"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sound.nbytes / 2
    Path("a.wav").unlink()
    with ThreadPoolExecutor(3) as pool:
        for blocks in pool.map(lambda _: list(stream.blocks()), range(3)):
            assert [len(block) for block in blocks] == [BLOCK] * 24 + [5]
            assert np.array_equal(np.concatenate(blocks)[:, 0], sound)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_temporary_folder_is_named(monkeypatch):
    sf.write("a.wav", np.tile(SOUND, 20), RATE)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("w+b"))  # noqa: SIM115
    cause = r"^The temporary folder cannot be written to \(No space .* TMPDIR to another folder\.$"
    with pytest.raises(InputError, match=cause):
        read("a.wav")


def test_unsigned_bytes_are_audio_only_if_they_swing_about_their_middle():
    arrays = {"pcm": 128 + 100 * SOUND, "flag": SOUND > 0, "level": 255 * abs(SOUND) / SOUND.max()}
    np.savez("a.npz", rate=RATE, **{name: a.astype(np.uint8) for name, a in arrays.items()})
    assert [name for name in arrays if stimulus_sound(InputFile(Path("a.npz"), name), None)] == [
        "pcm"
    ]


def test_a_variable_bitrate_mp3_without_its_length_is_read_to_its_end():
    loud_start = np.r_[np.random.default_rng(0).uniform(-0.5, 0.5, RATE), 0.01 * SOUND]
    sf.write("a.mp3", loud_start, RATE, bitrate_mode="VARIABLE", compression_level=0.1)
    whole = Path("a.mp3").read_bytes()
    Path("a.mp3").write_bytes(whole[whole.index(whole[:2], whole.index(b"Xing") + 150) :])
    assert len(read("a.mp3")) / RATE == pytest.approx(5, abs=0.15)


def test_every_link_of_a_chained_ogg_is_read():
    for name, part in zip("ab", np.split(SOUND, 2), strict=True):
        sf.write(f"{name}.ogg", part, RATE)
    Path("both.ogg").write_bytes(Path("a.ogg").read_bytes() + Path("b.ogg").read_bytes())
    assert si_sdr(SOUND, read("both.ogg")) > 15


@pytest.mark.parametrize("size", [0, 16_000, 2**32 - 1])
def test_a_streamed_wav_is_read_whatever_size_its_header_gives(size):
    sf.write("a.wav", SOUND, RATE)
    data = bytearray(Path("a.wav").read_bytes())
    data[4:8] = min(size + 36, 2**32 - 1).to_bytes(4, "little")
    data[40:44] = size.to_bytes(4, "little")
    Path("a.wav").write_bytes(data)
    np.testing.assert_allclose(read("a.wav"), SOUND, atol=1e-4)


def test_channels_of_opposite_polarity_do_not_cancel():
    for name, polarity in [("same.wav", 1), ("opposite.wav", -1)]:
        sf.write(name, np.c_[SOUND, polarity * SOUND], RATE, "FLOAT")
    succeeds("features", "same.wav", "opposite.wav", "-o", "f.csv")
    same, opposite = pd.read_csv("f.csv", index_col="file").to_numpy()
    np.testing.assert_allclose(opposite, same, rtol=1e-4)
