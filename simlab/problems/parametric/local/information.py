"""The Fisher information at one θ, from differences of likelihood ratios.

It is found with two sizes of step and of quadrature, which must agree. Draws of the scores check a
formula, or stand in for it. Directions are measured in a `frame` whose rows are about a standard
error long, so that nothing depends on the units of θ.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.inequalities import cramer_rao
from simlab.montecarlo.bounding import Inapplicable
from simlab.problems.parametric.laws.densities import SIGMAS
from simlab.problems.parametric.local.overlaps import support_moves
from simlab.problems.parametric.local.ratios import Ratios, require_no_more
from simlab.problems.parametric.spaces import Simplex

_STEP, _DRAWN_STEP = 2.0**-10, 2.0**-6
"""As shares of the frame. Draws need the longer one to fall between the two sides of a kink."""
_MOVES = "the support of the data moves with θ, so the model is not regular"
_ROUGH = "the likelihood or the target has no derivative at this θ"


class Unsettled(Inapplicable):
    """A quadrature may fail where draws would not, as at a kink in the density."""


def information_at(ratios: Ratios, frame: Floats) -> "Information":
    """Raises `Inapplicable` if the model is not regular at θ."""
    near = Stencil.along(ratios, frame, 0.5).points
    if (ratios.logs(near) == -np.inf).any() or any(map(support_moves, ratios.factors(near))):
        raise Inapplicable(_MOVES)
    try:
        return Information(ratios, frame)
    except Unsettled:
        if ratios.factors(near):
            with suppress(Inapplicable):
                return Information(Ratios(ratios.estimation, ratios.theta, formulas=False), frame)
        raise


def frame_at(ratios: Ratios) -> Floats:
    """A move along each free axis that the data can just tell, or that crosses the space."""
    space, theta = ratios.space, ratios.theta
    axes = np.eye(len(theta))
    if isinstance(space, Simplex):
        axes = np.delete(axes - axes[theta.argmax()], theta.argmax(), axis=0)
    axes *= np.where(ratios.room(axes) >= ratios.room(-axes), 1, -1)[:, None]
    sizes = abs(axes) @ np.where(theta == 0, 1, abs(theta))
    most = np.minimum(ratios.room(axes) / 2, 1e9 * np.maximum(sizes, 1))
    lengths = np.minimum(1e-3 * sizes, most)
    for _ in range(24):
        with np.errstate(over="ignore"):
            roots = np.exp(ratios.logs(theta + lengths[:, None] * axes) / 2)
            hellinger = np.nan_to_num(((roots - 1) ** 2).mean(axis=1), nan=100)
        factors = np.sqrt(0.1 / (hellinger + 1e-9)).clip(1 / 64, 64)
        factors[hellinger > 0.9] = 1 / 16
        before, lengths = lengths, np.minimum(lengths * factors, most)
        if (abs(np.log2(lengths / before)) < 0.5).all():
            break
    frame: Floats = 2 ** np.floor(np.log2(lengths))[:, None] * axes
    return frame


class Stencil(NamedTuple):
    """Two points along each row of a frame, and the weights that turn changes into slopes."""

    points: Floats
    weights: Floats

    @classmethod
    def along(cls, ratios: Ratios, frame: Floats, step: float) -> "Stencil":
        """They lie on either side of θ or, near a boundary, both on the side that has room."""
        others = np.where(ratios.room(-frame) > 4 * step, -step, 2 * step)
        points = ratios.theta + np.vstack([step * frame, others[:, None] * frame])
        sides = others / (step * (others - step)), step / (others * (step - others))
        return cls(points, np.hstack([np.diag(side) for side in sides]))


class Slopes:
    """The information `matrix` and the target's `jacobian` along a frame, for one size of step.

    Attributes
    ----------
    scores
        Given no `order` of quadrature, the draws in place of a formula: (directions, draws).
    """

    def __init__(self, ratios: Ratios, frame: Floats, step: float, order: int | None) -> None:
        self.stencil = points, weights = Stencil.along(ratios, frame, step)
        self.jacobian = (weights @ ratios.shifts(points)).T
        self.scores: Floats | None = None
        covariance = ratios.covariance(points, order) if order else None
        if covariance is None and order:
            raise Unsettled("the quadrature would take too long")
        if covariance is None:
            excess = ratios.draws(points, "scores", checking=False)
            _require_means_of_one(excess)
            self.scores = weights @ excess
            self.matrix = self.scores @ self.scores.T / self.scores.shape[1]
        elif np.isfinite(covariance).all():
            self.matrix = weights @ covariance @ weights.T
        else:
            raise Unsettled("the information is infinite at this θ, or the support moves there")


class Information:
    """What the data say about small moves from θ.

    Attributes
    ----------
    variances, errors
        For each coordinate of the target, its Cramér–Rao bound and the bound's standard error if
        it is from draws. The bound is infinite if the coordinate cannot be identified.
    informed, blind
        As rows: the directions of the frame in which the scores are uncorrelated with variance 1,
        and the unit directions in which there is no information.
    """

    def __init__(self, ratios: Ratios, frame: Floats) -> None:
        self.ratios = ratios
        self.frame, exact = _shortened(ratios, frame)
        self._step = _STEP if exact else _DRAWN_STEP
        self._differentiate(exact)
        fine, coarse = self.slopes, self._coarse

        moved = np.linalg.norm(fine.jacobian @ self.blind.T, axis=1)
        self.lost: Booleans = moved > 30 * self._step**2 * np.linalg.norm(fine.jacobian, axis=1)
        self.covariance = self._bound(fine)
        found, other = np.diagonal(self.covariance), np.diagonal(self._bound(coarse))
        gaps = abs(found - other)
        if (gaps > 0.05 * found)[~self.lost & (found > 1e-6 * other.max())].any():
            raise Inapplicable(_ROUGH)
        self.errors, self.error = np.zeros(len(found)), 0.0
        if fine.scores is None:
            self._check_on_draws()
            found = np.maximum(found - gaps, 0)
        else:
            squares = (fine.jacobian @ self.informed.T @ self.informed @ fine.scores) ** 2
            self.errors = np.hypot(standard_error(squares), gaps)
            self.error = math.hypot(standard_error(squares.sum(axis=0)), gaps.sum())
        self.variances = np.where(self.lost, np.inf, found)

    @property
    def fisher(self) -> Floats:
        """In the coordinates of θ. On a simplex it is 0 across the simplex."""
        lengths = np.linalg.norm(self.frame, axis=1)
        back = np.linalg.pinv(self.frame / lengths[:, None]) / lengths
        fisher: Floats = back @ self.slopes.matrix @ back.T
        return (fisher + fisher.T) / 2

    def _differentiate(self, exact: bool) -> None:
        """Take the longest step at which the most directions have a settled information."""
        attempts = []
        for step in self._step / np.array([1, 16, 256]):
            fine = Slopes(self.ratios, self.frame, step, 6 if exact else None)
            coarse = Slopes(self.ratios, self.frame, 2 * step, 5 if exact else None)
            values, vectors = np.linalg.eigh(fine.matrix)
            others = np.einsum("ik,ij,jk->k", vectors, coarse.matrix, vectors)
            settled = abs(others - values) <= (1e-3 if exact else 0.03) * values
            settled &= values > 1e-13 * values.max()
            attempts.append((settled.sum(), fine, coarse, values, vectors.T, settled))
            if settled.all():
                break
        _, self.slopes, self._coarse, values, rows, settled = max(attempts, key=lambda a: a[0])
        if (values[~settled] > 1e-4).any():
            raise Unsettled(_ROUGH)
        self.informed, self.blind = rows[settled] / np.sqrt(values[settled, None]), rows[~settled]

    def _bound(self, slopes: Slopes) -> Floats:
        if not (rank := len(self.informed)):
            return np.zeros((len(slopes.jacobian),) * 2)
        matrix = self.informed @ slopes.matrix @ self.informed.T
        bound = cramer_rao(
            fisher_info=(matrix + matrix.T) / 2, jacobian=slopes.jacobian @ self.informed.T
        )
        # The inverse of a sample covariance is too large by about this factor.
        return bound if slopes.scores is None else bound * (1 - (rank + 1) / slopes.scores.shape[1])

    def _check_on_draws(self) -> None:
        points, weights = self.slopes.stencil
        scores = self.informed @ weights @ self.ratios.draws(points, "scores", checking=True)
        for squares in [*scores[:4] ** 2, (scores**2).mean(axis=0)] if len(scores) else ():
            require_no_more(squares, 1)


def standard_error(draws: Floats) -> Floats:
    errors: Floats = draws.std(axis=-1, ddof=1) / math.sqrt(draws.shape[-1])
    return errors


def _shortened(ratios: Ratios, frame: Floats) -> tuple[Floats, bool]:
    """The frame, cut where rare data tell more than draws show, and whether a formula serves."""
    for _ in range(8):
        if (covariance := ratios.covariance(ratios.theta + _STEP * frame, order=4)) is None:
            return frame, False
        lengths = np.sqrt(np.nan_to_num(np.diagonal(covariance), nan=1).clip(1e-30, 1)) / _STEP
        if (lengths < 4).all():
            break
        frame = frame / 2 ** np.floor(np.log2(np.maximum(lengths, 1)))[:, None]
    return frame, True


def _require_means_of_one(excess: Floats) -> None:
    """The second way to a simulated information, from the ratios less 1 at a stencil's points.

    Each ratio averages to 1. In the difference of two points' ratios that says that the score has
    mean 0, and in their sum that its variance is the log-likelihood's mean curvature.
    """
    ahead, other = np.split(excess, 2)
    terms = np.vstack([ahead - other, ahead + other])
    slack = SIGMAS * standard_error(terms) + np.tile(0.01 * (ahead**2).mean(axis=1), 2) + 1e-12
    if not (abs(terms.mean(axis=1)) <= slack).all():
        raise Inapplicable(
            "over the model's draws the score does not average to 0, or its variance is not the "
            "log-likelihood's curvature. The support may move with θ, or rare data may carry the "
            "information, which a `law` would sum"
        )
