"""Statistics across trials and listeners."""
