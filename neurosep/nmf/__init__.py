"""Spectrograms and their factorisation."""

from neurosep.nmf.compiling import ensure_cache

ensure_cache()
