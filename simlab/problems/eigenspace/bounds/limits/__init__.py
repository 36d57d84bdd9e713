"""Limits of risks, which are not bounds at any finite size. Start at `subspace.py`."""
