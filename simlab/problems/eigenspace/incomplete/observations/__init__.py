"""The channels that act entry by entry. Start at `missing.py`."""
