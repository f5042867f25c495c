"""Compute a study's statistics across trials and listeners, and put its findings into words."""
