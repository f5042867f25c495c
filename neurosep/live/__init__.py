"""Separation as the sound comes in, on two clocks.

block ──────────────────────▶ one filter ─▶ limiter ─▶ block        milliseconds: path.py
  └─▶ the past ─▶ each source's filter ─▶ envelopes ─▶ attention    seconds: steering.py
"""

BOOST_DB, LATENCY_MS = 9.0, 9.5  # by default
MOST_TALKERS = 4  # as many as can be counted
