"""SO(p): Haar measure, rotations and the trace prior."""

from simlab.groups.trace_prior import TracePrior

__all__ = ["TracePrior"]
