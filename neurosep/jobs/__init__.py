"""Paths and settings in, a report out. Shared by single runs and batches."""
