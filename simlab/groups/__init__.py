"""SO(p): Haar measure, rotations and the trace prior."""
