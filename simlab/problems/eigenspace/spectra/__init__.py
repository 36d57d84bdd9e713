"""The known eigenvalues. Start at `spectrum.py`; `reading.py` makes one from the settings."""
