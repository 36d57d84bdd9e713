"""Cells, their scheduling, the store and the tables."""
