"""Estimating an eigenspace or its matrix. Start at `problem.py`, which assembles the parts."""
