"""Provide the array code that decoders share, from preprocessing to regression and scoring."""
