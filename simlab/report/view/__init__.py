"""A study as a reader sees it, and the words for it. Start at `view.py`."""
