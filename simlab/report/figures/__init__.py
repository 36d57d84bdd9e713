"""Figures. Start at `gallery.py`, which chooses them."""
