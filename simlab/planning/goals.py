"""What counts as success: a risk per direction, or an angle with a probability.

Either goal is met where a `statistic` of PCA's or another method's `loss` is at most a `level`.
"""

import math
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.base.settings import Setting, Settings
from simlab.planning.crossing import CurvePoint
from simlab.problems.eigenspace.model.model import EigenspaceModel

TOLERANCE = Setting.number(
    "tolerance",
    0.05,
    "The goal for the risk per direction, E‖P̂ − P‖²/d. For a subspace this is twice the mean "
    "squared sine of its angles.",
    positive=True,
    maximum=2,
)
ANGLE = Setting.number(
    "angle",
    None,
    "A goal for the largest angle, in degrees, in place of `tolerance`. With `n`, the largest "
    "angle that is still trusted.",
    unset="none, or 20 with `n`",
    positive=True,
    maximum=85,
)
PROBABILITY = Setting.number(
    "probability", 0.9, "The chance with which `angle` must be met.", minimum=0.1, maximum=0.999
)


@dataclass(frozen=True)
class RiskGoal:
    """E‖P̂ − P‖²_HS / d ≤ tolerance."""

    tolerance: float
    loss = "hs"
    min_reps = 16

    def words(self, d: int) -> str:
        words = f"the risk per direction, E‖P̂ − P‖²/d with d = {d}, is at most {self.tolerance:g}"
        angle = math.degrees(math.asin(math.sqrt(self.tolerance / 2)))
        return f"{words} (for a subspace, angles of about {angle:.2g}°)"

    def level(self, d: int) -> float:
        return self.tolerance * d

    def tolerable_swaps(self, d: int) -> float:
        """The chance of missing one direction altogether that would alone fail the goal."""
        return min(self.level(d) / 2, 1)

    def statistic(self, losses: Floats) -> CurvePoint:
        return CurvePoint(float(losses.mean()), float(losses.std(ddof=1)) / math.sqrt(len(losses)))

    def is_impossible(self, model: EigenspaceModel, n: int, bound: float) -> bool:
        """Whether every method provably fails, given a lower bound on the minimax risk."""
        return bound > self.level(model.d)


@dataclass(frozen=True)
class AngleGoal:
    """The largest principal angle is at most `angle` degrees, with the given probability."""

    angle: float
    probability: float
    loss = "operator"

    @property
    def min_reps(self) -> int:
        return math.ceil(10 / min(self.probability, 1 - self.probability))

    def words(self, d: int) -> str:
        return (
            f"the largest angle to the true {d}-dimensional eigenspace is under {self.angle:g}° "
            f"with probability {self.probability:g}"
        )

    def level(self, d: int) -> float:
        return math.sin(math.radians(self.angle)) ** 2

    def tolerable_swaps(self, d: int) -> float:
        return 1 - self.probability

    def statistic(self, losses: Floats) -> CurvePoint:
        q = self.probability
        reach = 2 * math.sqrt(q * (1 - q) / len(losses))
        below, quantile, above = np.quantile(losses, [q - reach, q, q + reach])
        return CurvePoint(float(quantile), float(above - below) / 4)

    def is_impossible(self, model: EigenspaceModel, n: int, bound: float) -> bool:
        level = self.level(model.d)
        # The loss is at most `level` on success and 1 on failure.
        from_risk = (bound - level) / (1 - level)
        return max(from_risk, plane_failure(model, n, self.angle)) > 1 - self.probability


Goal = RiskGoal | AngleGoal


def plane_failure(model: EigenspaceModel, n: int, angle: float) -> float:
    """Lower-bound any method's chance of missing the target by more than `angle` degrees.

    Reveal all of U but its turn t in the plane of two eigenvectors across the target's boundary.
    For θ < 30° the turns within θ of an estimate fit in an arc of 2θ, and the arc of most posterior
    mass is centred on PCA's. PCA's error lies in (θ, θ + 90°) when a sample correlation is
    positive, with Student probability T = T_n(−√I sin θ cos θ). Its density is least around 90°,
    so the chance of an error in (θ, 90°), or its mirror image, is at least 2T(1 − θ/90°).
    """
    from scipy.special import stdtr

    if angle >= 30:
        return 0.0
    above = np.flatnonzero(np.diff(model.in_target))
    # t rows are a garbling of Gaussian ones, so the Gaussian bound holds for them too.
    gap = model.spectrum.log_ratio(above, above + 1).min()
    root_information = 2 * math.sqrt(n) * np.sinh(gap / 2)
    tail = stdtr(n, -root_information * math.sin(math.radians(2 * angle)) / 2)
    return float(2 * tail * (1 - angle / 90))


def read_goal(settings: Settings) -> Goal:
    if ANGLE not in settings:
        if PROBABILITY in settings:
            raise BadInput("probability belongs to a goal for the angle. Set angle too.")
        return RiskGoal(settings[TOLERANCE])
    if TOLERANCE in settings:
        raise BadInput("tolerance and angle are two different goals. Set only one.")
    return AngleGoal(settings[ANGLE], settings[PROBABILITY])
