"""Competitors for missing entries, unequal noise and sparse spikes, in a file each."""
