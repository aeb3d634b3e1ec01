"""One suite a file: each has the names of its rows, and a `run` that prints its table."""
