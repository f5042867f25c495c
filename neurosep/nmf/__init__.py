"""Provide NMF's updates, their fast kernel, starting points and the grouping of components."""
