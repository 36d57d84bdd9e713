"""`model=svd`: a rectangular signal in noise. Start at `observations.py`."""
