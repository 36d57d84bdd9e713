"""A prior given as SciPy distributions."""

from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput
from simlab.problems.parametric.laws.factors import Factor, Univariate
from simlab.problems.parametric.laws.families import as_drawn
from simlab.problems.parametric.laws.likelihood import Product
from simlab.problems.parametric.spaces import Box, Simplex, Space


class Prior:
    """Draws and log-densities of θ.

    Attributes
    ----------
    support
        A space that holds the prior. As a box it may be unbounded.
    """

    def __init__(self, law: Any) -> None:
        try:
            self.product = Product.of([as_drawn(law)])
            self.random(2, np.random.default_rng(0))
        except (BadOutput, TypeError, ValueError) as error:
            raise BadInput(f"The model's prior cannot be used: {error}.") from None
        factors = self.product.factors
        if any(factor.dtype.kind == "c" for factor in factors):
            raise BadInput("The model's prior is complex. Make θ the vector of its two parts.")
        self.discrete = any(factor.discrete for factor in factors)
        self.scalar = not self.product.several and factors[0].shape == ()
        self._shapes = getattr(law, "alpha", None)  # Those of a Dirichlet distribution.
        self.support: Space
        if self._shapes is not None:
            self.support = Simplex(len(self._shapes))
        else:
            self.support = Box(*np.hstack([_ends(factor) for factor in factors]))

    def random(self, size: int, rng: np.random.Generator) -> Floats:
        return self.product.draw(np.zeros(size, dtype=int), rng)

    def log_density(self, points: Floats) -> Floats:
        """It is -inf outside the support, and on a boundary where the density has a pole."""
        inside = self.support.contains(points)
        if self._shapes is not None:
            inside &= (points > 0).all(axis=1)
        logs = np.full(len(points), -np.inf)
        if inside.any():
            with np.errstate(all="ignore"):
                logs[inside] = self.product.crossed(self.support.project(points[inside]))[0]
        return np.where(logs < np.inf, logs, -np.inf)

    def vanishes_on_its_boundary(self) -> bool:
        if self._shapes is not None:
            return bool(np.min(self._shapes) > 1)
        centre = np.median(self.random(65, np.random.default_rng(0)), axis=0)
        ends = [self.support.low, self.support.high]
        faces = np.vstack([np.where(np.eye(len(centre)), end, centre) for end in ends])
        with np.errstate(all="ignore"):
            logs = self.product.crossed(np.vstack([centre, faces[np.isfinite(faces).all(axis=1)]]))
        return not (logs[0, 1:] > logs[0, 0] - 20).any()


def _ends(factor: Factor) -> Floats:
    """The low and the high ends of each coordinate. A law of vectors must have none."""
    if isinstance(factor, Univariate):
        return factor.support()[:, 0]
    try:
        factor.crossed(-np.ones((1, factor.width)))
    except ValueError:
        raise BadInput(
            "The model's prior has a part that lies on a simplex or on matrices. Give a Dirichlet "
            "prior alone, or build that part in law() from independent gamma or normal numbers."
        ) from None
    return np.outer([-np.inf, np.inf], np.ones(factor.width))
