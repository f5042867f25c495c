"""Pull the source that a listener attends to out of an audio mixture."""

__version__ = "1.0.0"
