"""Run `live`, as a replay of files at full speed or as a session in real time."""
