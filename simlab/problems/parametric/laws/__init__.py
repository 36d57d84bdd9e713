"""A user's law and prior, at many θ at once. Start at `likelihood.py`."""
