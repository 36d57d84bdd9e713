"""How many samples an eigenspace needs, and how good it is with those at hand."""

from simlab.planning.answer import Accuracy, Plan
from simlab.planning.crossing import SampleSize
from simlab.planning.planner import plan

__all__ = ["Accuracy", "Plan", "SampleSize", "plan"]
