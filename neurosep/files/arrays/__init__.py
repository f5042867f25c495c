"""Read arrays from inside files, and read time series from arrays or tables."""
