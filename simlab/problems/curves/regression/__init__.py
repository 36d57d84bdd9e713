"""Regression of a Lipschitz function on the unit cube."""
