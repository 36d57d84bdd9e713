"""Missing entries, unequal noise and sparse spikes. Start at `observations/missing.py`."""
