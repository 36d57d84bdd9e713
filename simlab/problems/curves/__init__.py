"""Estimating a whole function: a density, or a regression function."""
