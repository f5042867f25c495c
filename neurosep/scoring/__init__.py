"""Measure how close a separated estimate is to the true source."""
