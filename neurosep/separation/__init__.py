"""Separation of audio arrays: fit, weigh the evidence, group, refine, render."""
