"""Write and read back neurosep's own result folders, models and decoders."""
