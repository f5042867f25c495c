"""Fit Gaussian mixtures to arrays by expectation-maximisation (EM).

In the shapes throughout this package, k is the number of clusters and d is the number of columns.
"""
