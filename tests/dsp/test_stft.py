import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurosep.dsp.stft import istft, stft


@pytest.mark.slow
@given(st.integers(700, 5000), st.integers(64, 700), st.integers(16, 32), st.integers(1, 3))
def test_both_ways_are_librosas(samples, n_fft, hop, channels):
    sound = np.random.default_rng(0).standard_normal((samples, channels)).astype(np.float32)
    expected = librosa.stft(sound.T, n_fft=n_fft, hop_length=hop)
    spectrum = stft(sound, n_fft, hop)
    np.testing.assert_allclose(spectrum, expected.transpose(1, 0, 2), atol=1e-4)
    back = librosa.istft(np.abs(expected) + 0j, n_fft=n_fft, hop_length=hop, length=samples)
    np.testing.assert_allclose(istft(np.abs(spectrum), n_fft, hop, samples), back.T, atol=1e-4)
