"""One suite a file: each has the names of its problems, and a `run` that prints its table."""
