"""The mean of a normal sample, anywhere on the line or within a known radius."""
