"""What a study keeps on disk. Start at `store.py`."""
