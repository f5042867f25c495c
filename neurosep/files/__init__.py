"""Read and write every file format, and explain what is wrong with a bad file."""
