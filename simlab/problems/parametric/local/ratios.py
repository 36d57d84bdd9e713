"""The likelihood ratios of other points against θ: their covariance, and draws of them."""

from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, InvalidCell
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.certify import lower_limit
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws.factors import Factor
from simlab.problems.parametric.laws.likelihood import FromLaw
from simlab.problems.parametric.local.overlaps import NoFormula, overlaps
from simlab.problems.parametric.numerics.batches import blocks
from simlab.problems.parametric.spaces import Box

_WORK = 1e7
"""What the draws for one estimate may cost, in the units of `Likelihood.cost`."""


class Ratios:
    """A model seen from one θ. Other points may lie up to a period beyond a glued end.

    Without `formulas`, draws stand in for them even where the law has some.
    """

    def __init__(self, estimation: Estimation, theta: Floats, formulas: bool = True) -> None:
        self.formulas = formulas
        self.estimation, self.likelihood, self.theta = estimation, estimation.likelihood, theta
        self.space = space = estimation.space
        self._limits = space.unrolled() if isinstance(space, Box) else space

    def room(self, directions: Floats) -> Floats:
        """The largest multiple of each direction by which θ can move."""
        ends = np.where(directions > 0, self._limits.high, self._limits.low)
        with np.errstate(all="ignore"):
            multiples = np.where(directions == 0, np.inf, (ends - self.theta) / directions)
        room: Floats = np.maximum(multiples.min(axis=-1), 0)
        return room

    def shifts(self, points: Floats) -> Floats:
        """The target at each point, less that at θ."""
        targets = self.estimation.targets(self._with_theta(points))
        return self.estimation.errors(targets[1:], targets[0])

    def factors(self, points: Floats) -> list[Factor]:
        """The parts of a model's `law`, at θ and then at the points."""
        if not isinstance(self.likelihood, FromLaw):
            return []
        return self.likelihood.product(self._with_theta(points)).factors

    def covariance(self, points: Floats, order: int = 6) -> Floats | None:
        """By formula, if the law has one. An unusable point has no finite diagonal entry."""
        with suppress(NoFormula), np.errstate(all="ignore"):
            if self.formulas and (factors := self.factors(points)):
                return np.asarray(np.expm1(sum(overlaps(factor, order) for factor in factors)))
        return None

    def logs(self, points: Floats) -> Floats:
        """The log-ratios on a few data sets from θ, and NaN where the model is undefined."""
        try:
            logs = self.likelihood.crossed(self._with_theta(points), self._pilot)
        except (BadInput, InvalidCell):
            if len(points) == 1:
                return np.full((1, len(self._pilot)), np.nan)
            return np.vstack([self.logs(half) for half in np.array_split(points, 2)])
        ratios: Floats = logs[1:] - logs[0]
        return ratios

    def draws(self, points: Floats, purpose: str, checking: bool, mixed: bool = False) -> Floats:
        """(points, draws): terms whose mean products estimate the covariance.

        They are the ratios less 1 on draws from θ. If `mixed`, half of the draws come from the
        points, where their large ratios are common, and are weighted back. A point gets NaN if it
        draws data that θ cannot. `checking` a formula takes fewer draws than standing in for one.
        """
        every, rng = self._with_theta(points), rng_for(purpose)
        size = _WORK / (len(every) * self.likelihood.cost + self.likelihood.width)
        size = int(np.clip(size / 8, 256, 4096) if checking else np.clip(size, 2**12, 2**18))
        shares = np.append(len(points), np.full(len(points), float(mixed)))
        shares /= shares.sum()
        parts, escapes = [], np.zeros(len(every), dtype=bool)
        drawn = rng.choice(len(every), size, p=shares)
        for block in blocks(size, 2**21 // max(self.likelihood.width, len(every))):
            picks = drawn[block]
            logs = self.likelihood.crossed(every, self.likelihood.draw(every, picks, rng))
            possible = logs[0] > -np.inf
            escapes[picks[~possible]] = True
            with np.errstate(all="ignore"):
                logs = np.where(possible, logs - logs[0], 0)
                halved = special.logsumexp(logs, axis=0, b=shares[:, None]) / 2 if mixed else 0.0
                parts.append(np.expm1(logs[1:].clip(max=300)) * np.exp(-halved))
        return np.where(escapes[1:, None], np.nan, np.hstack(parts))

    @cached_property
    def _pilot(self) -> Floats:
        size = int(np.clip(2**16 // self.likelihood.width, 8, 64))
        return self.likelihood.draw(self.theta[None], np.zeros(size, dtype=int), rng_for("near"))

    def _with_theta(self, points: Floats) -> Floats:
        return np.vstack([self.theta, self.space.project(self.space.wrap(points))])


def require_no_more(squares: Floats, variance: float) -> None:
    """A variance that is too small would make a bound too high, so draws must not exceed it.

    The test is one-sided, since draws may rightly miss the rare data that carry a variance.
    """
    if not np.isfinite(squares).all() or lower_limit(squares) > 1.001 * variance:
        raise Inapplicable(
            f"the likelihood ratios vary {squares.mean() / variance:.3g} times as much in the "
            "law's draws as its density says"
        )
