"""Arrays inside files, and the signals over time that they or tables hold."""
