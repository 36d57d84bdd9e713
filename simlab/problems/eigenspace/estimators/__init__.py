"""The built-in estimators. Each file here is found without being listed."""
