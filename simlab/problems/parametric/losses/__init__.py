"""Losses and their Bayes rules. Start at `builtin.py`."""
