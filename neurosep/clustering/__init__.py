"""Gaussian mixtures by EM, on arrays."""
