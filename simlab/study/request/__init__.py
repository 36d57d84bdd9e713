"""From what the user asked for to validated cells. Start at `cells.py`."""
