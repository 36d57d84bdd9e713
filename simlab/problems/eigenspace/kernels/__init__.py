"""Compiled inner loops. Import them where they are used, since numba is slow to load."""
