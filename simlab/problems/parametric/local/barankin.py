"""Barankin's bound: the choice of test points, and its value on them.

Points near θ lift it above Cramér–Rao's where no estimator is efficient. Points on the likelihood's
sidelobes, far from θ and yet hard to tell from it, show the threshold.
"""

import math
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.inequalities import barankin_weights
from simlab.montecarlo.bounding import Inapplicable
from simlab.problems.parametric.estimation import rng_for
from simlab.problems.parametric.local.information import Information, standard_error
from simlab.problems.parametric.local.overlaps import pair_cost
from simlab.problems.parametric.local.ratios import Ratios, require_no_more
from simlab.problems.parametric.spaces import shortest

MOST_POINTS = 160
_RIDGE, _DRAWN_RIDGE = 1e-6, 1e-3
_NEAR = np.array([0.5, 1, 2, 3])
"""In standard errors."""
_SIDELOBES = 24
_MOST_DRAWN_VARIANCE = 400
"""Draws are not trusted with a ratio whose variance is larger."""


class Barankin(NamedTuple):
    """The bound for each coordinate of the target, and the standard error of their sum."""

    variances: Floats
    error: float
    points: int


def barankin_bound(ratios: Ratios, frame: Floats, information: Information | None) -> Barankin:
    """Mix the scores and the test points' ratios on one estimate of their covariance, and evaluate
    the mixture on another: a finer quadrature, which draws then check, or else fresh draws."""
    tests = _test_points(ratios, frame, information)
    stencil, to_scores = tests[:0], np.zeros((0, 0))
    if information:
        stencil, weights = information.slopes.stencil
        to_scores = information.informed @ weights
    points = np.vstack([stencil, tests])
    if not len(tests):
        raise Inapplicable("the model is defined at none of the test points")

    covariance, exact = _first_covariance(ratios, points)
    usable = np.isfinite(np.diagonal(covariance)) & (np.diagonal(covariance) < 1e100)
    usable[len(stencil) :] &= np.diagonal(covariance)[len(stencil) :] > 1e-12
    if not usable[: len(stencil)].all() or not usable.any():
        raise Inapplicable("no test point has a likelihood ratio with a finite variance")
    points, covariance = points[usable], covariance[np.ix_(usable, usable)]
    count = len(points) - len(stencil)
    columns = np.zeros((len(to_scores) + count, len(points)))
    columns[: len(to_scores), : len(stencil)] = to_scores
    columns[len(to_scores) :, len(stencil) :] = np.eye(count)

    shifts, mixed = ratios.shifts(points), columns @ covariance @ columns.T
    mixing = columns.T @ barankin_weights(
        shifts=columns @ shifts,
        ratio_covariance=(mixed + mixed.T) / 2,
        ridge=_RIDGE if exact else _DRAWN_RIDGE,
    )
    gains = (mixing * shifts).sum(axis=0)
    squares = (mixing.T @ ratios.draws(points, "Barankin", checking=exact, mixed=True)) ** 2
    finer = ratios.covariance(points, order=9) if exact else None
    if finer is None:
        costs = squares.mean(axis=1)
    else:
        rough, costs = ((mixing * (each @ mixing)).sum(axis=0) for each in (covariance, finer))
        costs = costs + abs(costs - rough)
    if not (np.isfinite(costs).all() and costs.sum() > 0):
        raise Inapplicable("the test points say nothing about the target")
    scales = np.divide(gains, costs, out=np.zeros_like(gains), where=costs > 0)
    if finer is None:
        return Barankin(scales * gains, float(standard_error(scales**2 @ squares)), count)
    require_no_more(squares.sum(axis=0), costs.sum())
    return Barankin(scales * gains, 0.0, count)


def _first_covariance(ratios: Ratios, points: Floats) -> tuple[Floats, bool]:
    """It is by formula, as the flag says, or else from draws."""
    if (covariance := ratios.covariance(points)) is not None:
        return covariance, True
    terms = ratios.draws(points, "Barankin pilot", checking=False, mixed=True)
    totals, largest = (terms**2).sum(axis=1), (terms**2).max(axis=1)
    sound = (totals < _MOST_DRAWN_VARIANCE * terms.shape[1]) & (largest <= 0.05 * totals)
    terms[~sound] = np.nan
    return terms @ terms.T / terms.shape[1], False


def _test_points(ratios: Ratios, frame: Floats, information: Information | None) -> Floats:
    """Those at which the model is defined, and as many as its formulas can afford."""
    estimation, theta = ratios.estimation, ratios.theta
    cost = sum(map(pair_cost, ratios.factors(theta[None])))
    most = int(np.clip(math.sqrt(1e9 / (cost + 1)), 8, MOST_POINTS))
    if not estimation.continuous:
        others = estimation.cover[(estimation.cover != theta).any(axis=1)]
        points = others[np.argsort(-_merits(ratios, others), kind="stable")]
    elif information:
        rays, spread = _efficient_moves(information), information.informed @ information.frame
        near = _along(ratios, rays, _NEAR)
        far = _sidelobes(ratios, rays, spread, information.variances.sum())
        points = np.vstack([far[: most // 2], near])
    else:
        # Without scores, the best estimator is built from steps at many scales.
        multiples = np.geomspace(1 / 4, 512, max(most // (2 * len(frame)), 2))[:, None, None]
        moves = np.vstack([frame, -frame])
        points = theta + np.concatenate((multiples * moves).swapaxes(0, 1))
        points = points[(multiples[:, 0, 0] < ratios.room(moves)[:, None]).ravel()]
    points = points[:most]
    defined: Floats = points[~np.isnan(ratios.logs(points)).any(axis=1)] if len(points) else points
    return defined


def _efficient_moves(information: Information) -> Floats:
    """For the four least precise coordinates of the target, the move of one standard error that
    changes it most. The nuisance parameters move with it."""
    slopes = information.slopes.jacobian @ information.informed.T
    lengths = np.linalg.norm(slopes, axis=1)
    chosen = np.argsort(-lengths, kind="stable")[: min(4, np.count_nonzero(lengths))]
    units = slopes[chosen] / lengths[chosen, None] if len(chosen) else np.eye(slopes.shape[1])[:4]
    moves: Floats = units @ information.informed @ information.frame
    return moves


def _along(ratios: Ratios, moves: Floats, multiples: Floats) -> Floats:
    """These multiples of each move, in both directions. They shrink to fit inside the space."""
    moves = np.vstack([moves, -moves])
    shrink = np.minimum(0.99 * ratios.room(moves) / multiples.max(), 1)
    moves = (moves * shrink[:, None])[shrink > 0.05]
    points: Floats = ratios.theta + np.concatenate(multiples[:, None, None] * moves)
    return points


def _sidelobes(ratios: Ratios, rays: Floats, spread: Floats, floor: float) -> Floats:
    """Well separated points that would each give a bound not far under `floor`, the best first."""
    estimation, space, rng = ratios.estimation, ratios.space, rng_for("sidelobes")
    count = 512 if ratios.likelihood.quick else 128
    count = int(np.clip(1e5 / ratios.likelihood.cost, 32, count))
    moves = np.vstack([rays, -rays])
    reaches = np.minimum(ratios.room(moves), 1e3)[:, None] * moves
    shares = rng.random((count // 2 // len(moves), len(moves), 1))
    on_rays = ratios.theta + np.concatenate(shares * reaches)
    points = np.vstack([estimation.domain.random(count, rng), space.wrap(on_rays)])
    merits, whiten = _merits(ratios, points), np.linalg.pinv(spread)

    def apart(least: float) -> list[int]:
        """The best points that are two standard errors from θ and from each other."""
        chosen: list[int] = []
        free, latest = merits > least, ratios.theta
        while len(chosen) < _SIDELOBES:
            differences = space.wrap(points) - latest
            free &= np.linalg.norm(shortest(differences, space.periods) @ whiten, axis=1) > 2
            if not free.any():
                break
            chosen.append(int(np.where(free, merits, -np.inf).argmax()))
            latest = points[chosen[-1]]
        return chosen

    least = math.log(floor + 1e-300) - 8
    for length in (2, 1, 0.5):
        if not (chosen := apart(least - 40)):
            break
        starts = np.repeat(points[chosen], max(count // 64, 2), axis=0)
        noise = rng.standard_normal((len(starts), len(spread))) / math.sqrt(len(spread))
        tried = space.project(space.wrap(starts + length * noise @ spread))
        points, merits = np.vstack([points, tried]), np.append(merits, _merits(ratios, tried))
    return points[apart(least)]


def _merits(ratios: Ratios, points: Floats) -> Floats:
    """Roughly the log of each point's own bound. For a normal mean, log(1 + χ²) is twice the
    Kullback–Leibler divergence, which a few draws give."""
    logs = ratios.logs(points)
    defined, merits = ~np.isnan(logs).any(axis=1), np.full(len(points), -np.inf)
    with np.errstate(all="ignore"):
        distances = (ratios.shifts(points[defined]) ** 2).sum(axis=1)
        merits[defined] = np.log(distances) + 2 * logs[defined].clip(min=-1e4).mean(axis=1)
    return merits
