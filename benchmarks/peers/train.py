"""What a user would write instead of `neurosep train`, at 32 Hz too: EEG STIMULUS RATE."""

import sys

import numpy as np
from mtrf.model import TRF
from scipy.signal import resample_poly

eeg, heard = (resample_poly(np.load(path), 32, int(sys.argv[3])) for path in sys.argv[1:3])
trials = np.array_split(heard.reshape(-1, 1), 60), np.array_split(eeg, 60)
decoder = TRF(direction=-1)
decoder.train(*trials, 32, -0.25, 0.4, np.logspace(0, 8, 9), k=5, verbose=False)
np.save("weights.npy", decoder.weights)
