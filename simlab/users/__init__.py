"""Running users' code: estimators, losses, metrics, and functions whose parameters are settings."""
