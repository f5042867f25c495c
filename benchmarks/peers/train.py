"""Train a decoder with mTRFpy, as a user would without `neurosep train`.

The arguments are EEG STIMULUS RATE: two .npy files and their sampling rate in Hz. Like neurosep,
the script trains at 32 Hz.
"""

import sys

import numpy as np
from mtrf.model import TRF
from scipy.signal import resample_poly

eeg, heard = (resample_poly(np.load(path), 32, int(sys.argv[3])) for path in sys.argv[1:3])
trials = np.array_split(heard.reshape(-1, 1), 60), np.array_split(eeg, 60)
decoder = TRF(direction=-1)
decoder.train(*trials, 32, -0.25, 0.4, np.logspace(0, 8, 9), k=5, verbose=False)
np.save("weights.npy", decoder.weights)
