"""Bounds and limits beyond those of the clean data. Start at `entrywise.py`."""
