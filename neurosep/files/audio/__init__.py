"""Audio files, and audio inside arrays."""
