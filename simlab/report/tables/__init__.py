"""Tables for people to read. Start at `comparison.py`, the table of a paper."""
