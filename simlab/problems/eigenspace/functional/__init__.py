"""Estimation of a linear functional of one principal component."""
