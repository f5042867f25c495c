"""Separate music with librosa and scikit-learn, as a user would without `neurosep separate`.

The arguments are MIX SIDE: the mixture and the side information.
"""

import sys

import librosa
import numpy as np
import soundfile as sf
from sklearn.decomposition import NMF

audio, rate = sf.read(sys.argv[1], dtype="float32", always_2d=True)
spectrum = librosa.stft(audio.T, n_fft=4096, hop_length=1024)
nmf = NMF(32, init="random", solver="mu", beta_loss="kullback-leibler", max_iter=200, tol=0)
# scikit-learn takes twice as long on librosa's column-major arrays, which would flatter us.
magnitudes = np.ascontiguousarray(np.abs(spectrum).mean(axis=0))
w, h = nmf.fit_transform(magnitudes), nmf.components_
side = np.load(sys.argv[2]).mean(axis=0)
side = np.interp(np.linspace(0, len(side) - 1, h.shape[1]), np.arange(len(side)), side)
fits = np.corrcoef(side, h)[0, 1:]
chosen = fits > np.median(fits)
target, other = (w[:, chosen] @ h[chosen]) ** 2, (w[:, ~chosen] @ h[~chosen]) ** 2
mask = target / (target + other + 1e-20)
stem = librosa.istft(spectrum * mask, hop_length=1024, length=len(audio)).T
sf.write("target.wav", stem, rate, "FLOAT")
sf.write("residual.wav", audio - stem, rate, "FLOAT")
