from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
import soundfile as sf

from neurosep.errors import InputError
from neurosep.files.audio.reading import open_audio
from tests.support import duo, si_sdr, succeeds

RATE = 16_000
SOUND = sum(duo(4, rate=RATE))


def read(name):
    stream = open_audio(Path(name))
    samples = np.concatenate(list(stream.blocks()))
    assert (stream.rate, stream.samples) == (RATE, len(samples))
    return samples[:, 0]


def encode(name, codec, **options):
    with av.open(name, "w", options=options) as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(SOUND[None].astype(np.float32), "flt", "mono")
        frame.rate = RATE
        frame.pts = 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


def cut(name):
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: len(whole) * 2 // 3])


@pytest.mark.parametrize("kind", ["wav", "rf64", "w64", "nist", "aiff", "flac", "ogg", "mp3"])
def test_a_whole_file_is_read_and_a_cut_one_refused(kind):
    sf.write(name := f"a.{kind}", SOUND, RATE)
    assert si_sdr(SOUND, read(name)) > 15
    cut(name)
    with pytest.raises(InputError, match="cut short"):
        read(name)


def test_m4a_is_read_in_step_and_refused_if_cut():
    encode("a.m4a", "aac", movflags="faststart")
    assert si_sdr(SOUND, read("a.m4a")) > 15
    cut("a.m4a")
    with pytest.raises(InputError, match="cut short"):
        read("a.m4a")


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
