"""Run each command's work, from paths and settings to files and a report.

Single runs and batches share these jobs.
"""
