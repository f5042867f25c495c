import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurosep.dsp.segments import AudioStream
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.streaming import mono_magnitudes
from tests.support import RATE, duo

ANALYSIS = Analysis(RATE, 1024, 256)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


@given(st.integers(1024, 5000), st.integers(1, 3))
def test_the_inverse_gives_the_audio_back(samples, channels):
    sound = noise(samples, channels)
    np.testing.assert_allclose(ANALYSIS.istft(ANALYSIS.stft(sound), samples), sound, atol=1e-4)


@pytest.mark.parametrize("n_fft", [64, 1000, 6144])
def test_bands_hold_every_bin_once(n_fft):
    analysis = Analysis(44_100, n_fft, n_fft // 4)
    assert analysis.pooled(np.ones(n_fft // 2 + 1)).tolist() == analysis.widths.tolist()
    assert analysis.widths.sum() == n_fft // 2 + 1


def test_mono_in_two_channels_is_one_view():
    mono = noise(4000, 1)
    one, two = (ANALYSIS.magnitudes(ANALYSIS.stft(x)) for x in (mono, mono * [1, -0.5]))
    np.testing.assert_allclose(two, one, rtol=1e-3)


def test_a_panned_source_is_nearly_absent_from_one_view():
    low, high = duo(3)
    stereo = np.outer(low, [0.9, 0.4]) + np.outer(high, [0.6, 0.8])
    views = ANALYSIS.by_view(ANALYSIS.magnitudes(ANALYSIS.stft(stereo))).sum(axis=2)
    by_source = [views[:, band].sum(axis=1) for band in np.split(np.arange(views.shape[1]), [100])]
    assert min(levels.min() / levels.max() for levels in by_source) < 0.15


@given(st.lists(st.integers(1, 5999), max_size=5))
def test_streaming_gives_librosas_stft_however_the_blocks_fall(cuts):
    sound = noise(6000, 1)
    parts = mono_magnitudes(
        AudioStream(lambda: iter(np.split(sound, sorted(cuts))), RATE, 6000, 1), ANALYSIS
    )
    expected = np.abs(librosa.stft(sound[:, 0], n_fft=1024, hop_length=256))
    np.testing.assert_allclose(np.hstack(list(parts)), expected, atol=1e-3)
