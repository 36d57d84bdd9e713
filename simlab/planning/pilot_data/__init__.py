"""What a table of pilot data says about the spectrum. Start at `plausible.py`."""
