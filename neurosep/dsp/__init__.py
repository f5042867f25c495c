"""Sound as arrays: one STFT, one Wiener filter, one mel bank, and segments and their order."""
