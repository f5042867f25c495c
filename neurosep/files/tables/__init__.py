"""Read and write tables, using libraries to parse them and our own rules to find the data."""
