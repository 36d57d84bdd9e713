"""A chunk's estimates of numbers or of a function's values, and the columns that they give."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.usercode import UserCode, checked_array
from simlab.montecarlo.streams import Chunk
from simlab.users.estimator import Arguments, Extras, UserEstimator
from simlab.users.measures import metric_columns


class Fit(NamedTuple):
    """Each replicate's estimate: a number, or its values at the places of the loss.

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
    def by_user(cls, user: UserEstimator, chunk: Chunk, data: Arguments, places: int) -> "Fit":
        shapes = [(places,), (places, 1), *[()] * (places == 1)]
        pairs = user.each(chunk, data, lambda _, got, extras: (checked_array(got, *shapes), extras))
        values, extras = zip(*pairs, strict=True)
        return cls(np.array(values), extras=extras)

    def columns(self, loss: Floats, optimal: bool = False) -> dict[str, Floats]:
        """A simulation's columns. A Bayes rule's risk is both ends of the `optimal` one."""
        names = ("estimate", "lower", "upper") if optimal else ("estimate",)
        return {"loss": loss} | ({} if self.risk is None else dict.fromkeys(names, self.risk))


class Metrics(NamedTuple):
    """Users' metrics, with the cell's settings that they may name."""

    functions: Sequence[UserCode]
    settings: Mapping[str, Any]

    def columns(self, chunk: Chunk, fit: Fit, truths: Floats, **more: Any) -> dict[str, Floats]:
        """`more` holds further arrays that they may name, with a row for each replicate."""
        if not self.functions:
            return {}
        known = [
            {name: rows[at] for name, rows in more.items()} | dict(extras)
            for at, extras in enumerate(fit.extras or [{}] * chunk.size)
        ]
        return metric_columns(
            self.functions, chunk, lambda at: (fit.values[at], truths[at]), self.settings, known
        )
