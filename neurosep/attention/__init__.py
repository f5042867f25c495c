"""Infer which candidate source the side information follows, and how certain that is.

This package works on the candidates' envelopes, and does not separate any audio.
"""
