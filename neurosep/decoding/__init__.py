"""A backward model from EEG to what was heard, on arrays."""
