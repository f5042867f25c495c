"""librosa's descriptors of sound, as rows of a feature table."""

from collections.abc import Iterable, Iterator

import librosa
import numpy as np

from neurosep.arrays import Floats
from neurosep.audio.segments import AudioStream
from neurosep.audio.spectrogram import Analysis
from neurosep.audio.streaming import mono_magnitudes

# One rate for all files, so that their features can be compared.
ANALYSIS = Analysis(rate=22_050, n_fft=2048, hop_length=512, banded=False)

_NOTES = ["c", "cs", "d", "ds", "e", "f", "fs", "g", "gs", "a", "as", "b"]
NAMES = [
    *("level_db", "centroid_hz", "bandwidth_hz", "rolloff_hz", "flatness"),
    *(f"mfcc_{number}" for number in range(13)),
    *(f"chroma_{note}" for note in _NOTES),
]
SUMMARY_NAMES = [f"{name}_{statistic}" for statistic in ("mean", "sd") for name in NAMES]
_HANN_RMS = np.sqrt(3 / 8)


def by_frame(sound: AudioStream) -> Iterator[Floats]:
    """Consecutive (frames, features) parts."""
    feature, sr = librosa.feature, ANALYSIS.rate
    for s in mono_magnitudes(sound, ANALYSIS):
        mels = librosa.power_to_db(feature.melspectrogram(S=s**2, sr=sr), top_db=None)
        yield np.vstack(
            [
                librosa.amplitude_to_db(feature.rms(S=s) / _HANN_RMS, top_db=None),
                feature.spectral_centroid(S=s, sr=sr),
                feature.spectral_bandwidth(S=s, sr=sr),
                feature.spectral_rolloff(S=s, sr=sr),
                feature.spectral_flatness(S=s),
                feature.mfcc(S=mels, n_mfcc=13),
                feature.chroma_stft(S=s**2, sr=sr, tuning=0),
            ]
        ).T


def summary(parts: Iterable[Floats]) -> Floats:
    frames = np.vstack(list(parts))
    return np.concatenate([frames.mean(axis=0), frames.std(axis=0)])
