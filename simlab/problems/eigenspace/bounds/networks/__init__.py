"""Bounds that treat the spectrum as an electrical network. Start at `network.py`."""
