"""Telling sources apart by where they are."""
