"""The built-in estimators, which are found without being listed. Start at `estimator.py`."""
