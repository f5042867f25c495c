"""Read and write audio files, and read audio that is stored as an array."""
