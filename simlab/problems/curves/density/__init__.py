"""Estimation of a Hölder density on [−1, 1]."""
