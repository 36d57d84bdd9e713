"""The command line: the only code that knows about Hydra or the terminal."""
