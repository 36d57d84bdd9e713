"""From replicates to means with their errors, and the rule for when there are enough."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.coordinates import Errors
from simlab.montecarlo.mishaps import Mishaps
from simlab.montecarlo.moments import Moments
from simlab.montecarlo.protocol import ERROR, METRIC, MOST_WEIGHT, Columns
from simlab.montecarlo.schedule import Precision
from simlab.montecarlo.tails import Tail, Untrusted

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q90": 0.9, "q95": 0.95}
QUANTILE_SAMPLE = 2**16
# A loss that has been zero so far may be a rare event rather than a perfect estimator.
REPS_TO_BELIEVE_ZERO = 2**14
# A loss that has been a nonzero constant may jump too, so it gets this number / `rtol` replicates.
REPS_TO_BELIEVE_CONSTANT = 10
# At 95%, an event that N replicates never met has a probability under UNSEEN/N.
UNSEEN = -math.log(0.05)
# Looking for unseen failures may cost this many times the replicates that `rtol` asks for.
UNSEEN_PATIENCE = 10
# Past this multiple of the risk, a limit on unseen failures says only that the risk is small.
MOST_UNSEEN = 100
# A tail may look heavy by chance in a short run, so such a run goes on to this many replicates.
REPS_TO_BELIEVE_TAIL = 2**14
# A risk that is known to be infinite never gets precise. This many replicates give its quantiles.
REPS_FOR_QUANTILES = 1024
GAP = " - standard"
"""Ends the name of a mean from which a multiple of the standard estimator's loss is subtracted."""
# That multiple is fitted anew after each chunk, until there are this many replicates.
SLOPE_SAMPLE = 4096


class Mean(NamedTuple):
    """A mean, its standard error, and the ends of its 95% interval."""

    value: float
    se: float
    low: float
    high: float

    def without(self, untrusted: Untrusted) -> "Mean":
        """With NaN for whatever a heavy tail has spoilt."""
        if not untrusted:
            return self
        return Mean(self.value if untrusted == "error" else math.nan, *[math.nan] * 3)


def risk_column(columns: Columns) -> Floats:
    """The replicates whose mean is reported as the risk."""
    return columns["estimate"] if "estimate" in columns else columns["loss"]


def averaged(columns: Columns, slope: float = 1.0) -> dict[str, Floats]:
    """From a simulation's columns, the replicates behind each mean that is reported."""
    loss = columns["loss"]
    found = {"risk": risk_column(columns)}
    if "lower" in columns:
        found |= {end: columns[end] for end in ("lower", "upper")}
        found["optimal"] = (found["lower"] + found["upper"]) / 2
        if "standard" in columns:
            control = slope * columns["standard"]
            found |= {name + GAP: values - control for name, values in found.items()}
    if "reference" in columns:
        found["diff"] = columns.get("paired", loss) - columns["reference"]
    for name, values in columns.items():
        if name.startswith(METRIC) and np.isfinite(values).all():
            found[name] = values
    return found


class Tally:
    """All that is kept of one simulation's replicates, in constant memory.

    Parameters
    ----------
    ceiling, min_reps
        Those of the `Simulation`.
    wary
        Whether the code may fail on rare draws, as users' code can. The tally then wants enough
        replicates that failures which it has not met could not double the risk.
    standard
        The standard estimator's risk, measured apart. An optimal risk is then precise enough
        once its gap to that risk is.
    spare_reps
        So many replicates may go on making an optimal risk as precise as the standard one.
    spoilt
        What is known to be untrusted in some columns, whatever their replicates look like.

    Attributes
    ----------
    count, wanted
        The replicates so far, and how many now look enough. It is finished once it has that many.
    slope
        The multiple of the standard estimator's loss that leaves the least noise in a `GAP`.
    """

    def __init__(
        self,
        precision: Precision,
        ceiling: float = math.inf,
        min_reps: int = 128,
        wary: bool = False,
        standard: Mean | None = None,
        spare_reps: int = 0,
        spoilt: Mapping[str, Untrusted] | None = None,
    ) -> None:
        self.precision, self.ceiling, self.min_reps = precision, ceiling, max(min_reps, 2)
        self.wary, self.standard, self.spare_reps, self.slope = wary, standard, spare_reps, 1.0
        self.count, self.wanted = 0, precision.reps or min(self.min_reps, precision.most)
        self._moments: defaultdict[str, Moments] = defaultdict(Moments)
        self._tails: defaultdict[str, Tail] = defaultdict(Tail)
        self._errors: defaultdict[str, Errors] = defaultdict(Errors)
        self._spoilt = spoilt or {}
        self._cut_losses, self._mishaps = Moments(), Mishaps()
        self._traits: dict[str, bool] = {}
        self._is_plain = True
        self._losses: list[Floats] = []
        self._weights: list[Floats] = []
        self._centres: dict[str, float] = {}
        self._early: list[Columns] = []

    def add(self, columns: Columns) -> None:
        """Take the next chunk, or as much of it as the precision has room for."""
        room = self.precision.most - self.count
        columns = {name: values[:room] for name, values in columns.items()}
        loss, self._is_plain = columns["loss"], columns.keys().isdisjoint(("estimate", "lower"))
        if (weights := columns.get("weight")) is not None:
            columns |= self._weighted_metrics(columns, weights)
        for name, values in averaged(columns, self.slope).items():
            self._moments[name].add(values)
        if "standard" in columns and self.count < SLOPE_SAMPLE:
            self._refit(columns)
        if math.isfinite(self.ceiling):
            self._cut_losses.add(loss.clip(0, self.ceiling) * columns.get("weight", 1))
        for name, values in columns.items():
            if name.startswith("is_"):
                self._traits[name[3:]] = self._traits.get(name[3:], True) and bool(values.all())
            elif name.startswith(ERROR):
                self._errors[name.removeprefix(ERROR)].add(values, weights)
            elif name in ("loss", "estimate", "reference"):
                self._tails[name].add(values)
            elif name.startswith(METRIC):
                self._tails[name].add(values[np.isfinite(values)])
        self._mishaps.add(columns)
        if self.count < QUANTILE_SAMPLE:
            self._losses.append(loss[: QUANTILE_SAMPLE - self.count].copy())
            if weights is not None:
                self._weights.append(weights[: QUANTILE_SAMPLE - self.count].copy())
        self.count += len(loss)
        if self.precision.reps is None and self.count >= self.min_reps:
            self.wanted = min(self.precision.most, self._wanted())

    def _weighted_metrics(self, columns: Columns, weights: Floats) -> dict[str, Floats]:
        """Only the distance from the first chunk's mean is weighted, so that a metric which is
        nearly constant, such as a coverage, does not take on the noise of the weights."""
        found = {}
        for name, values in columns.items():
            if name.startswith(METRIC) and np.isfinite(values).all():
                first = float(np.sum(weights * values) / max(weights.sum(), 1e-300))
                centre = self._centres.setdefault(name, first)
                found[name] = centre + weights * (values - centre)
        return found

    @property
    def _reach(self) -> float:
        """The most that one replicate's cut loss can count."""
        return self.ceiling * (MOST_WEIGHT if self._weights else 1)

    def _quantiles(self) -> dict[str, float]:
        losses, levels = np.concatenate(self._losses), np.array([*QUANTILES.values()])
        order = np.argsort(losses)
        below = np.cumsum(np.concatenate(self._weights or [np.ones(len(losses))])[order])
        places = below[:-1].searchsorted(levels * below[-1], side="right")
        return dict(zip(QUANTILES, losses[order[places]].tolist(), strict=True))

    def _wanted(self) -> int:
        if self._spoilt.get("loss") == "mean":
            return REPS_FOR_QUANTILES
        wanted = max(self._for_rtol(), self._for_unseen(), self._for_parity())
        if wanted <= self.count < REPS_TO_BELIEVE_TAIL and self._untrusted_risk():
            return 2 * self.count
        return wanted

    def means(self) -> dict[str, Mean]:
        """The mean of each column of `averaged` that was present in every chunk."""
        means = {
            name: Mean(moments.mean, moments.se, *moments.interval())
            for name, moments in self._moments.items()
            if moments.count == self.count
        }
        # A loss that never varied still gets an interval, which allows for a jump that was not met:
        # of its own size or, from zero, up to the ceiling.
        risk, chance = means["risk"], 3.7 / self.count
        if risk.value == risk.se == 0 and math.isfinite(self.ceiling):
            means["risk"] = risk._replace(high=chance * self._reach)
        elif self._moments["risk"].constant and self._is_plain:
            reach = chance * abs(risk.value)
            means["risk"] = risk._replace(low=risk.value - reach, high=risk.value + reach)
        return means

    def summary(self) -> dict[str, Any]:
        """The finished simulation's numbers, as JSON values."""
        cut = self._cut_losses
        fixed = self.precision.reps is not None or self._spoilt.get("loss") == "mean"
        return {
            "means": self.means(),
            "reps": self.count,
            "slope": self.slope,
            "precise": fixed or max(self.min_reps, self._for_rtol()) <= self.count,
            "quantiles": self._quantiles(),
            "traits": [name for name, held in self._traits.items() if held],
            "evidence": [cut.count, cut.mean, cut.deviation, self._reach] if cut.count else None,
            "coordinates": [[name, errors.summary()] for name, errors in self._errors.items()],
            "unseen": self._unseen(),
            "untrusted": self._untrusted(),
        } | self._mishaps.summary()

    def so_far(self) -> Mean:
        """The risk of an unfinished run, or NaN if it has none yet that could be trusted."""
        if self.count < 2:
            return Mean(*[math.nan] * 4)
        return self.means()["risk"].without(self._untrusted_risk())

    def _unseen(self) -> float:
        """What failures that were never met could add to the risk, or NaN if that says nothing."""
        unseen = UNSEEN * self._reach / self.count
        informs = self.wary and unseen <= MOST_UNSEEN * self._moments["risk"].mean
        return unseen if informs else math.nan

    def _untrusted(self) -> dict[str, Untrusted]:
        """The means that a heavy tail spoils, each with what it spoils."""
        found = {"risk": self._untrusted_risk()}
        for name, moments in self._moments.items():
            if name == "diff":
                found[name] = max(found["risk"], self._untrusted_column("reference", self.ceiling))
            elif name.startswith(METRIC) and moments.count == self.count:
                found[name] = self._untrusted_column(name)
        return {name: spoilt for name, spoilt in found.items() if spoilt}

    def _untrusted_risk(self) -> Untrusted:
        """The loss and its `estimate` have one mean, so a light tail in either vouches for it."""
        of_loss = self._untrusted_column("loss", self.ceiling)
        if of_loss and "estimate" in self._tails and "loss" not in self._spoilt:
            return min(of_loss, self._untrusted_column("estimate"))
        return of_loss

    def _untrusted_column(self, column: str, ceiling: float = math.inf) -> Untrusted:
        return max(self._spoilt.get(column, ""), self._tails[column].untrusted(ceiling))

    def _refit(self, columns: Columns) -> None:
        """Regress the optimal risk on the standard one, and find all the gaps so far again."""
        self._early.append(columns)
        names = set(columns).intersection(*self._early)
        early = {name: np.concatenate([chunk[name] for chunk in self._early]) for name in names}
        if "standard" in early:
            self.slope = _slope(averaged(early)["optimal"], early["standard"])
            for name, values in averaged(early, self.slope).items():
                if name.endswith(GAP):
                    self._moments[name] = Moments()
                    self._moments[name].add(values)

    def _for_rtol(self) -> int:
        return max(self._enough(name) for name in ("risk", "optimal") if name in self._moments)

    def _enough(self, name: str) -> int:
        """The replicates for one mean, directly or else through its gap to the standard risk."""
        assert self.precision.rtol is not None
        rtol, own, gap = self.precision.rtol, self._moments[name], self._moments.get(name + GAP)
        if own.mean == 0:
            return REPS_TO_BELIEVE_ZERO
        if own.constant and self._is_plain:
            return min(math.ceil(REPS_TO_BELIEVE_CONSTANT / rtol), REPS_TO_BELIEVE_ZERO)
        enough = _reps_for(own, rtol * abs(own.mean), 64 * self.min_reps)
        if self.standard and gap and gap.count == self.count:
            allowed = rtol * (self.slope * self.standard.value + gap.mean)
            if allowed > (inherited := self.slope * self.standard.se):
                left = allowed * math.sqrt(1 - (inherited / allowed) ** 2)
                enough = min(enough, _reps_for(gap, left, self.min_reps))
        return enough

    def _for_parity(self) -> int:
        """The spare replicates that give an optimal risk about the standard risk's error."""
        gap = self._moments.get("optimal" + GAP)
        # An exact standard risk has an error of rounding alone, which nothing could match.
        if not (gap and self.standard and self.standard.se > 1e-12 * abs(self.standard.value)):
            return 0
        return min(_reps_for(gap, 0.7 * self.standard.se, self.min_reps), self.spare_reps)

    def _for_unseen(self) -> int:
        """The replicates needed so that unseen failures cannot double the risk, for a wary row.

        It is 0 for an unbounded loss, where no number of replicates would be enough.
        """
        assert self.precision.rtol is not None
        losses = self._cut_losses
        if not self.wary or losses.mean <= 0:
            return 0
        asked = (losses.deviation / losses.mean / self.precision.rtol) ** 2
        return math.ceil(min(UNSEEN * self._reach / losses.mean, UNSEEN_PATIENCE * asked))


def _slope(values: Floats, control: Floats) -> float:
    """The least-squares slope, in sixteenths from 0 to 1. A few replicates cannot fit one."""
    centred = control - control.mean()
    if len(control) < 16 or not centred.any():
        return 1.0
    unit = centred / np.abs(centred).max()
    slope = ((values - values.mean()) * unit).sum() / (centred * unit).sum()
    return round(16 * float(np.clip(slope, 0, 1))) / 16


def _reps_for(moments: Moments, error: float, ample: int) -> int:
    """The replicates needed for a standard error of `error` that is itself reliable."""
    for_error = (moments.deviation / error) ** 2
    # The error is itself an estimate, too low while a few large losses decide it. That stops
    # mattering once a run has `ample` replicates and is far more precise than was asked.
    for_shape = max(25 * moments.skewness**2, 10 * moments.kurtosis)
    return math.ceil(min(max(for_error, min(for_shape, max(64 * for_error, ample))), 1e18))
