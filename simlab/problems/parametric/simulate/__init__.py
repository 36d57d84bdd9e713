"""Estimators and their simulated risks. Start at `simulations.py`."""
