"""What we write and read back: result folders, models and decoders."""
