"""Planning rows and filling the store with their chunks. Start at `scheduler.py`."""
