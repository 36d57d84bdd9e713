"""Markov chains on the posterior of U, for invariant data. Start at `rotations.py`."""
