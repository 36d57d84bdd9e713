"""The Bayes rules where the coordinates matter. Start at `solvers.py`."""
