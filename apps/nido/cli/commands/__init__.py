"""One module for each command. Its `run` takes the parsed arguments, and may return an exit status."""
