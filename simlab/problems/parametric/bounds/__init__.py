"""The lower bounds of a user's model. Start at `catalogue.py`."""
