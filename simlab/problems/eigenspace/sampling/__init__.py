"""Drawing a chunk's data or their sufficient statistics. Start at `data.py`."""
