"""From replicates to a risk with its error, and the rule for when there are enough."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.moments import Moments
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.schedule import Precision

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q90": 0.9, "q95": 0.95}
QUANTILE_SAMPLE = 2**16
# A loss that has been zero so far may be a rare event rather than a perfect estimator.
REPS_TO_BELIEVE_ZERO = 2**14
# A bracket this narrow, relative to the risk, has converged even if the error is smaller still.
NEGLIGIBLE = 1e-3


def risk_column(columns: Columns) -> Floats:
    """The replicates whose mean is reported as the risk."""
    return columns["estimate"] if "estimate" in columns else columns["loss"]


def optimal_column(columns: Columns) -> Floats:
    """The replicates whose mean is reported as the optimal risk: the bracket's midpoint."""
    return (columns["lower"] + columns["upper"]) / 2


class Tally:
    """All that one row keeps of its replicates."""

    def __init__(self, precision: Precision, ceiling: float, min_reps: int) -> None:
        self.precision, self.ceiling, self.min_reps = precision, ceiling, min_reps
        self.count = 0
        self._moments: defaultdict[str, Moments] = defaultdict(Moments)
        self._traits: dict[str, bool] = {}
        self._losses: list[Floats] = []

    def add(self, columns: Columns) -> None:
        """Take the next chunk, or as much of it as the precision has room for."""
        room = self._most - self.count
        columns = {name: values[:room] for name, values in columns.items()}
        loss = columns["loss"]
        followed = {"risk": risk_column(columns)}
        if math.isfinite(self.ceiling):
            followed["cut"] = np.clip(loss, 0, self.ceiling)
        if "reference" in columns:
            followed["diff"] = columns.get("paired", loss) - columns["reference"]
        if "lower" in columns:
            followed |= {end: columns[end] for end in ("lower", "upper")}
            followed["optimal"] = optimal_column(columns)
        for name, values in followed.items():
            self._moments[name].add(values)
        for name, values in columns.items():
            if name.startswith("is_"):
                self._traits[name[3:]] = self._traits.get(name[3:], True) and bool(values.all())
        if self.count < QUANTILE_SAMPLE:
            self._losses.append(loss[: QUANTILE_SAMPLE - self.count].copy())
        self.count += len(loss)

    def wanted(self) -> int:
        """How many replicates now look enough. The row is finished once it has that many."""
        if self.precision.reps is not None:
            return self.precision.reps
        return min(self._most, self._enough())

    @property
    def _most(self) -> int:
        most = self.precision.reps or self.precision.max_reps
        assert most is not None
        return most

    def _enough(self) -> int:
        if self.count < max(self.min_reps, 2):
            return max(self.min_reps, 2)
        watched = [self._moments[name] for name in ("risk", "optimal") if name in self._moments]
        return max(map(self._enough_for, watched))

    def _enough_for(self, moments: Moments) -> int:
        assert self.precision.rtol is not None
        if moments.mean == 0:
            return REPS_TO_BELIEVE_ZERO
        for_error = (moments.deviation / moments.mean / self.precision.rtol) ** 2
        # The error is itself an estimate, too low while a few large losses decide it. That stops
        # mattering once a long run is far more precise than was asked.
        for_shape = max(25 * moments.skewness**2, 10 * moments.kurtosis)
        ample = max(64 * for_error, 64 * self.min_reps)
        return math.ceil(min(max(for_error, min(for_shape, ample)), 1e18))

    def summary(self) -> dict[str, Any]:
        """The finished row's numbers, as JSON values."""
        risk = self._moments["risk"]
        low, high = risk.interval()
        if risk.scale == 0 and math.isfinite(self.ceiling):
            high = 3.7 * self.ceiling / self.count  # What an unseen event could still add.
        summary: dict[str, Any] = {
            "risk": risk.mean,
            "se": risk.se,
            "ci_low": max(low, 0.0) if risk.mean >= 0 else low,
            "ci_high": high,
            "reps": self.count,
            "precise": self.precision.reps is not None or self._enough() <= self.count,
            "quantiles": self._quantiles(),
            "traits": [name for name, held in self._traits.items() if held],
        }
        if (cut := self._moments.get("cut")) is not None:
            summary["evidence"] = [cut.count, cut.mean, cut.deviation, self.ceiling]
        if (diff := self._moments.get("diff")) is not None and diff.count == self.count:
            summary |= {"diff": diff.mean, "diff_se": diff.se}
        if "optimal" in self._moments:
            summary["optimal"] = self._bracket()
        return summary

    def _quantiles(self) -> dict[str, float]:
        losses = np.sort(np.concatenate(self._losses))
        return {name: float(losses[int(level * len(losses))]) for name, level in QUANTILES.items()}

    def _bracket(self) -> dict[str, Any]:
        lower, upper, middle = (self._moments[name] for name in ("lower", "upper", "optimal"))
        wanted_error = max(middle.se, (self.precision.rtol or NEGLIGIBLE) * middle.mean)
        return {
            "risk": middle.mean,
            "se": middle.se,
            "lower": lower.mean,
            "upper": upper.mean,
            "ci_low": max(lower.interval()[0], 0.0),
            "ci_high": upper.interval()[1],
            "converged": (upper.mean - lower.mean) / 2 <= wanted_error,
        }
