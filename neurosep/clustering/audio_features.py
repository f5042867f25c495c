"""Compute librosa's descriptors of a sound, as the rows of a feature table."""

from collections.abc import Iterator
from itertools import pairwise

import librosa
import numpy as np

from neurosep.arrays import Floats, centred, divided
from neurosep.compiling import import_in_turn
from neurosep.dsp.segments import AudioStream
from neurosep.dsp.spectrogram import Analysis
from neurosep.dsp.streaming import mean_magnitudes, mixed_down, whole_frames

import_in_turn("librosa", "core.pitch", "feature.spectral")

# All files are analysed at one rate, so that their features can be compared.
ANALYSIS = Analysis(rate=22_050, n_fft=2048, hop_length=512, banded=False)

_NOTES = ["c", "cs", "d", "ds", "e", "f", "fs", "g", "gs", "a", "as", "b"]
_SPECTRAL = [
    *("level_db", "centroid_hz", "bandwidth_hz", "rolloff_hz", "flatness"),
    *(f"mfcc_{number}" for number in range(13)),
    *(f"chroma_{note}" for note in _NOTES),
]
NAMES = [*_SPECTRAL, "pitch_hz", "voicing"]
SUMMARY_NAMES = [
    *(f"{name}_{statistic}" for statistic in ("mean", "sd") for name in _SPECTRAL),
    *("pitch_hz_mean", "pitch_hz_sd", "voicing_mean", "voicing_sd"),
]
_HANN_RMS = np.sqrt(3 / 8)
_LOWEST_HZ, _HIGHEST_HZ = 50, 2100  # from a bass's low notes to a flute's high ones
_VOICED = 0.6  # A frame that is less periodic than this has no pitch worth averaging.
_PAUSE_DB = 20  # A frame that is this far below the loudest frame is a pause.


def by_frame(sound: AudioStream) -> Iterator[Floats]:
    """Yield the features of consecutive blocks as (frames, features), in the order of NAMES."""
    feature, sr = librosa.feature, ANALYSIS.rate
    streams = (whole_frames(each, ANALYSIS) for each in (sound, mixed_down(sound)))
    for channels, mono in zip(*streams, strict=True):
        s = mean_magnitudes(channels, ANALYSIS)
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
                *_pitch_and_voicing(mono[:, 0].copy()),
            ]
        ).T


def summary(frames: Floats) -> Floats:
    """Return the means and standard deviations of (frames, features), in SUMMARY_NAMES' order."""
    spectral = frames[:, : len(_SPECTRAL)]
    pitch, voicing = frames[:, len(_SPECTRAL) :].T
    level_db = spectral[:, 0]
    is_heard = level_db > level_db.max() - _PAUSE_DB  # A hum in the pauses must not count as pitch.
    voiced = pitch[is_heard & (pitch > 0)]
    periodic = [voiced.mean(), voiced.std()] if len(voiced) else [np.nan, np.nan]
    periodic += [voicing.mean(), voicing.std()]
    return np.concatenate([spectral.mean(axis=0), spectral.std(axis=0), periodic])


def clips(frames: Floats, seconds: float) -> Iterator[tuple[float, Floats]]:
    """Cut (frames, features) into clips, and yield each clip's start in seconds and its frames.

    Each clip lasts `seconds`. A last clip that is less than half as long is left out.
    """
    seconds = min(seconds, len(frames) / ANALYSIS.frame_rate)
    count = round(len(frames) / ANALYSIS.frame_rate / seconds)
    for start, end in pairwise(seconds * np.arange(count + 1)):
        yield start, frames[round(start * ANALYSIS.frame_rate) : round(end * ANALYSIS.frame_rate)]


def _pitch_and_voicing(samples: Floats) -> tuple[Floats, Floats]:
    """Return each frame's pitch in Hz by YIN, and its voicing from 0 to 1.

    The voicing says how nearly the frame repeats itself at the pitch period. The pitch is NaN in an
    unvoiced frame.
    """
    length, hop, sr = ANALYSIS.n_fft, ANALYSIS.hop_length, ANALYSIS.rate
    pitch = librosa.yin(
        samples,
        fmin=_LOWEST_HZ,
        fmax=_HIGHEST_HZ,
        sr=sr,
        frame_length=length,
        hop_length=hop,
        center=False,
    )
    frames = librosa.util.frame(samples, frame_length=length, hop_length=hop, axis=0)
    window = np.hanning(length)
    lags = sr // _LOWEST_HZ + 2
    products = librosa.autocorrelate(centred(frames) * window, max_size=lags)
    products /= librosa.autocorrelate(window, max_size=lags)

    # As in YIN, the difference at the period is compared with the mean over shorter lags, because a
    # low rumble resembles itself at every short lag.
    differences = products[:, :1] - products
    periods = np.rint(sr / pitch).astype(int)
    at_period = np.arange(len(frames)), periods
    usual = np.cumsum(differences, axis=1)[at_period] / periods
    voicing = np.clip(divided(usual - differences[at_period], usual), 0, 1)
    return np.where(voicing >= _VOICED, pitch, np.nan), voicing
