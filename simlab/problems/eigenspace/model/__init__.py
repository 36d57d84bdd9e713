"""What a model is made of: a prior, an observation and a loss. Start at `parts.py`."""
