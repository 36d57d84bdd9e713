"""Where steps of work run, by way of joblib. Start at `workers.py`."""
