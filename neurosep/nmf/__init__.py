"""NMF: its updates and their kernel, where a fit starts, and which components go together."""
