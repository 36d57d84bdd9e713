"""How many samples an eigenspace needs, from a spectrum or from pilot data."""

from simlab.planning.answer import Plan
from simlab.planning.crossing import SampleSize
from simlab.planning.planner import plan

__all__ = ["Plan", "SampleSize", "plan"]
