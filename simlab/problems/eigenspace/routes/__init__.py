"""Ways to simulate an estimator's losses. Start at `plain.py`, which defines every risk."""
