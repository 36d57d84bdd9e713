"""Wahl's bounds and the reductions to testing. Start at `windows.py`, which both rest on."""
