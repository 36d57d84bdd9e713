"""A linear functional of one principal component. Start at `problem.py`."""
