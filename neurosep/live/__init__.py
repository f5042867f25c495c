"""Separate and steer sound as it comes in.

The work is split between two paths. The audio path (path.py) filters each block within
milliseconds. The slow path (steering.py) finds the sources, infers which one is attended, and
chooses the audio path's next filter. It runs once a tick, which is about a quarter of a second.

block ──────────────────────▶ one filter ─▶ limiter ─▶ block        milliseconds: path.py
  └─▶ the past ─▶ each source's filter ─▶ envelopes ─▶ attention    seconds: steering.py
"""

BOOST_DB, LATENCY_MS = 9.0, 9.5  # These are the defaults.
MOST_TALKERS = 4  # No more talkers than this can be counted.
