"""Reading and writing: every format, and every message about a bad file."""
