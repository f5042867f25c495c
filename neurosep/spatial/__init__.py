"""Separate sources by their positions.

Throughout this package, a cell is one bin of one STFT frame, and a source's image is that source as
the microphones record it. A stretch is a piece of the recording, about 50 s long, that is unmixed
as a whole.
"""
