"""Read EEG recordings, with their electrodes, their triggers and the gaps in their time."""
