"""EEG recordings: their electrodes, triggers and true time."""
