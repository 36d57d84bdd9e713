"""The built-in estimators as functions of users' own data. Start at `function.py`."""
