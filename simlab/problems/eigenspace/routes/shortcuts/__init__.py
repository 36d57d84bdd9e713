"""Quicker ways to the losses of the plain route. Start at `shortcut.py`."""
