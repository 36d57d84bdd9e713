"""Van Trees's and Ghosh's bounds from draws of a prior or a posterior, with their scores.

Both rest on an integration by parts, E[f·scoreᵀ] = −E[∂f/∂θ], which is Ghosh's Lemma 1. The draws
are tested against it. They fail if the density does not vanish on its boundary, or if the scores
belong to another density.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.inequalities.checks import finite, quotient, shaped, symmetric
from simlab.inequalities.fisher_bounds import inverse_form
from simlab.inequalities.jackknife import BLOCKS, Estimate, block_means, jackknife, require_enough
from simlab.inequalities.posterior_bounds import ghosh_weighted

# Student's t on 63 degrees of freedom passes 7 once in 5e8. The rest is room for skewness.
_SIGMAS = 7


class PosteriorBounds(NamedTuple):
    """Ghosh's bounds beside the `variance` V that they bound.

    `matrix` bounds V, `trace` bounds tr V, and `weighted` bounds tr(B⁻¹·V). The last two are None
    unless the target has as many coordinates as θ, and `weighted` also if no B was given.
    """

    variance: Estimate
    matrix: Estimate
    trace: Estimate | None
    weighted: Estimate | None


def van_trees_from_draws(
    *,
    draws: ArrayLike,
    scores: ArrayLike,
    fisher_info: ArrayLike,
    n: int = 1,
    jacobians: ArrayLike | None = None,
) -> Estimate:
    """The trace of `van_trees_matrix`, for a prior that can be sampled.

    Parameters
    ----------
    draws, scores
        N draws of θ from the prior, and ∇log π at each: (N, k), or (N,) for a real θ.
    fisher_info
        One observation's information: a k×k matrix, or one for each draw.
    jacobians
        ∂ψ/∂θ at each draw: (N, m, k), or (N, k) for a real ψ. By default ψ is θ.
    """
    points, gradients = _draws_and_scores(draws, scores)
    size, k = points.shape
    data_info = finite("fisher_info", fisher_info)
    if data_info.size != k * k:
        data_info = data_info.reshape(-1, 1, 1) if k == data_info.ndim == 1 else data_info
        data_info = shaped("fisher_info", data_info, size, k, k)
    data_info = finite("n", n, 1) * data_info.reshape(-1, k, k)
    symmetric("fisher_info", data_info.mean(axis=0))
    slopes = np.eye(k)[None] if jacobians is None else _jacobians(jacobians, size, k)

    def summarise(block: slice) -> list[Floats]:
        def mean(values: Floats) -> Floats:
            average: Floats = (values[block] if len(values) == size else values).mean(axis=0)
            return average

        return [mean(data_info), mean(slopes)]

    data_infos, mean_slopes = block_means(size, summarise)
    return van_trees_estimate(data_infos, mean_slopes, gradients)


def ghosh_from_draws(
    *,
    draws: ArrayLike,
    scores: ArrayLike,
    targets: ArrayLike | None = None,
    weight: ArrayLike | None = None,
) -> PosteriorBounds:
    """Ghosh's three bounds, from posterior draws, which may come from a Markov chain.

    Parameters
    ----------
    draws, scores
        N draws of θ, and ∇log π(θ | x) at each: (N, k), or (N,) for a real θ.
    targets
        ψ at each draw, which is θ by default. No derivative is needed: by Lemma 1, D is minus the
        covariance of ψ with the score. In that form a bound stays true even if the boundary
        condition fails by too little to be detected.
    weight
        The matrix B of Remark 4.
    """
    points, gradients = _draws_and_scores(draws, scores)
    size, k = points.shape
    values = points if targets is None else _rows("targets", targets, size)
    values = values - values.mean(axis=0)

    def summarise(block: slice) -> list[Floats]:
        psi, score = values[block], gradients[block]
        return [mean_outer(score, score), -mean_outer(psi, score), mean_outer(psi, psi)]

    informations, slopes, variances = block_means(size, summarise)

    def weighted(matrix: ArrayLike | None) -> Estimate | None:
        if matrix is None or values.shape[1] != k:
            return None
        return jackknife(
            lambda j, d: ghosh_weighted(information=j, weight=matrix, jacobian=d),
            informations,
            slopes,
        )

    return PosteriorBounds(
        variance=jackknife(lambda variance: variance, variances),
        matrix=jackknife(lambda j, d: inverse_form("The information", j, d), informations, slopes),
        trace=weighted(np.eye(k)),
        weighted=weighted(weight),
    )


def van_trees_estimate(data_infos: Floats, jacobians: Floats, scores: Floats) -> Estimate:
    """tr D·(I + J)⁻¹·Dᵀ, from the blocks' means of I and D and every draw's prior score."""

    def bound(data_info: Floats, prior_info: Floats, jacobian: Floats) -> float:
        form = inverse_form("The total information", data_info + prior_info, jacobian)
        return float(np.trace(form))

    (prior_infos,) = block_means(len(scores), lambda at: [mean_outer(scores[at], scores[at])])
    factor, factor_se = _unseen_tail(scores)
    value, se = jackknife(bound, data_infos, factor * prior_infos, jacobians)
    data_info, prior_info, jacobian = (a.mean(axis=0) for a in (data_infos, prior_infos, jacobians))
    high, low = (bound(data_info, f * prior_info, jacobian) for f in (factor, factor + factor_se))
    return Estimate(value, math.hypot(se, high - low))


def mean_outer(left: Floats, right: Floats) -> Floats:
    return left.T @ right / len(left)


def require_zero_mean(residuals: Floats, tolerance: float = 0) -> None:
    """Refuse draws whose blocks' `residuals` from an integration by parts do not average to 0."""
    errors = np.sqrt(residuals.var(axis=0, ddof=1) / BLOCKS)
    if (np.abs(residuals.mean(axis=0)) > _SIGMAS * errors + tolerance).any():
        raise BadInput(
            f"The draws miss the identity E[f·score] = −E[∂f] by over {_SIGMAS} standard errors, "
            "so the bound would be false. Either the density does not vanish on its boundary (use "
            "coordinates without one, such as log or logit), or the draws are not from it."
        )


def _unseen_tail(scores: Floats) -> tuple[float, float]:
    """The factor by which the draws understate the prior's information, and its standard error.

    Near a boundary the score has a power tail, most of which a sample misses. That would overstate
    the bound, so fit a Pareto law to the largest squared scores, by Hill's estimator.
    """
    squares = scores**2
    sizes = np.sort(quotient(squares, squares.mean(axis=0)).sum(axis=1))
    count = math.isqrt(len(sizes))
    threshold, tail = sizes[-count - 1], sizes[-count:]
    if threshold == 0:
        return 1.0, 0.0
    heaviness = np.log(tail / threshold).mean()
    if heaviness > 0.95:
        raise BadInput(
            f"The squared scores have a tail like x^−{1 / heaviness:.2f}, so the prior's "
            "information is infinite or too nearly so for these draws. Bring more, or use log or "
            "logit coordinates."
        )
    share = count * threshold / (1 - heaviness) / sizes.sum()
    unseen = max(share - tail.sum() / sizes.sum(), 0)
    return 1 + unseen, share * heaviness / (1 - heaviness) / math.sqrt(count)


def _draws_and_scores(draws: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    points = _rows("draws", draws, None)
    gradients = shaped("scores", _rows("scores", scores, len(points)), *points.shape)
    require_enough(*points.shape)
    centred = points - points.mean(axis=0)

    def summarise(block: slice) -> list[Floats]:
        moments = mean_outer(centred[block], gradients[block]) + np.eye(points.shape[1])
        return [np.vstack([gradients[block].mean(axis=0), moments])]

    require_zero_mean(block_means(len(points), summarise)[0])
    return points, gradients


def _rows(name: str, given: ArrayLike, size: int | None) -> Floats:
    values = finite(name, given)
    return shaped(name, values[:, None] if values.ndim == 1 else values, size, None)


def _jacobians(given: ArrayLike, size: int, k: int) -> Floats:
    values = finite("jacobians", given)
    if values.ndim < 3:
        values = _rows("jacobians", values, size)[:, None, :]
    return shaped("jacobians", values, size, None, k)
