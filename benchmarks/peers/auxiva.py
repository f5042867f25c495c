"""Separate two talkers in a room with pyroomacoustics, as a user's own script would.

The arguments are MIX SIDE HOP: the mixture, the side information and the hop in samples.
"""

import sys

import numpy as np
import pyroomacoustics as pra
import soundfile as sf

WINDOW, ITERATIONS = 8192, 40
HOP = int(sys.argv[3])

audio, rate = sf.read(sys.argv[1])
window = pra.hann(WINDOW)
spectrum = pra.transform.stft.analysis(audio, WINDOW, HOP, win=window)
outputs = pra.bss.auxiva(spectrum, n_iter=ITERATIONS, model="gauss")
envelopes = np.abs(outputs).sum(axis=1).T
side = np.load(sys.argv[2]).mean(axis=0)
side = np.interp(np.linspace(0, len(side) - 1, len(outputs)), np.arange(len(side)), side)
best = np.corrcoef(side, envelopes)[0, 1:].argmax()
synthesis_window = pra.transform.stft.compute_synthesis_window(window, HOP)
talkers = pra.transform.stft.synthesis(outputs, WINDOW, HOP, win=synthesis_window)[WINDOW - HOP :]
sf.write("target.wav", talkers[:, best], rate, "FLOAT")
sf.write("residual.wav", talkers[:, 1 - best], rate, "FLOAT")
