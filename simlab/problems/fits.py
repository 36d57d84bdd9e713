"""What the problems with numbers for estimates share: choosing an estimator, and scoring it."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported, unknown
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.users.estimator import Arguments, Extras, UserEstimator
from simlab.users.incidents import standing_in
from simlab.users.measures import metric_columns


class Fit(NamedTuple):
    """Each replicate's estimate: a number, a vector, or a function's values at the loss's places.

    Attributes
    ----------
    risk
        Where the estimator knows one, a column with the loss's mean and less variance.
    reach
        How far from its place each replicate's estimate looked.
    """

    values: Floats
    risk: Floats | None = None
    extras: Sequence[Extras] = ()
    reach: Floats | float = np.inf

    @classmethod
    def by_user(
        cls, user: UserEstimator, chunk: Chunk, data: Arguments, *shape: int, batch: Any = None
    ) -> "Fit":
        """Estimates of this shape. A column may stand for a vector, and a number for one entry.

        They are NaN where the user's code failed and has a fallback. `batch` holds all the data,
        where the caller has them stacked already.
        """
        shapes = [shape, (*shape, 1), *[()] * (shape == (1,))]
        if user.batched and batch is not None and (found := user.at_once(chunk, batch, shapes)):
            return cls(found.estimates, extras=found.extras)
        values, extras = user.outputs(chunk, data, shapes)
        values = [np.full(shape, np.nan) if value is None else value for value in values]
        return cls(np.array(values), extras=extras)

    def or_else(self, fallback: Callable[[], "Fit"]) -> "Fit":
        """With the fallback's estimates in place of those that are NaN."""
        failed = np.isnan(self.values).reshape(len(self.values), -1).any(axis=1)
        if not failed.any():
            return self
        with standing_in(np.flatnonzero(failed).tolist()):
            other, values, extras = fallback(), self.values.copy(), list(self.extras)
        values[failed] = other.values.reshape(values.shape)[failed]
        for at in np.flatnonzero(failed).tolist() if other.extras else ():
            extras[at] = other.extras[at]
        return self._replace(values=values, extras=extras)


def with_fallback(
    make: Callable[[Method], Callable[..., Fit]], method: Method
) -> Callable[..., Fit]:
    """The estimator `make(method)`, backed by its fallback if it has one."""
    own = make(method)
    if method.fallback is None:
        return own
    fallback = with_fallback(make, method.fallback)
    return lambda *sample: own(*sample).or_else(lambda: fallback(*sample))


class Scorer(NamedTuple):
    """Turns a chunk's estimates into a simulation's columns.

    Attributes
    ----------
    metrics, settings
        Users' metrics, and the cell's settings that they may name.
    optimal
        Whether the estimator is the Bayes rule, whose risk is both ends of the optimal one.
    """

    metrics: Sequence[UserCode]
    settings: Mapping[str, Any]
    optimal: bool = False

    def columns(
        self, chunk: Chunk, fit: Fit, truths: Floats, loss: Floats, **more: Any
    ) -> dict[str, Floats]:
        """`more` holds further arrays that metrics may name, with a row for each replicate."""
        names = ("estimate", "lower", "upper") if self.optimal else ("estimate",)
        columns = {"loss": loss} | ({} if fit.risk is None else dict.fromkeys(names, fit.risk))
        if not self.metrics:
            return columns
        known = [
            {name: rows[at] for name, rows in more.items()} | dict(extras)
            for at, extras in enumerate(fit.extras or [{}] * chunk.size)
        ]
        return columns | metric_columns(
            self.metrics, chunk, lambda at: (fit.values[at], truths[at]), self.settings, known
        )


def built_in_name(method: Method, names: Collection[str]) -> str | None:
    """Which of the built-in estimators was asked for, or None for the user's own."""
    if method.code is None and method.name not in names:
        raise unknown("estimator", method.name, names, "your own as module:callable")
    return None if method.code else method.name


def reps_to_meet(rarity: float, otherwise: str) -> int:
    """The replicates that meet a hundred of the draws that carry a risk, given their chance.

    More than a million are refused, and `otherwise` then says what is known without them.
    """
    if rarity < 1e-4:
        raise Unsupported(
            f"the risk lies in about one draw in {1 / rarity:.0e}, which a simulation would miss; "
            + otherwise
        )
    return math.ceil(100 / rarity)
