"""Wahl's Propositions 1 to 3 on SO(p) or a closed subgroup, for any prior that can be sampled.

`draws` holds N rotations from the prior, (N, p, p). `log_prior` and `target` take such a stack.
The first returns the log density with respect to Haar measure, up to a constant, and the second
returns ψ at each rotation, in any shape. The model must be equivariant. The bounds are on the
Bayes risk of every estimator, under the sum of squared errors.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.inequalities.checks import finite, generators, rotations, shaped, symmetric, within
from simlab.inequalities.chi2_bounds import bayesian_chapman_robbins
from simlab.inequalities.fisher_bounds import Function
from simlab.inequalities.jackknife import Estimate, block_means, jackknife, require_enough
from simlab.inequalities.rotation_models import plane_generators
from simlab.inequalities.sampled import mean_outer, require_zero_mean, van_trees_estimate

_STEP = 1e-5


def rotation_chapman_robbins(
    *,
    draws: ArrayLike,
    log_prior: Function,
    target: Function,
    moves: ArrayLike,
    chi2: Callable[[Floats], float],
) -> Estimate:
    """Proposition 1, at the given moves.

    Parameters
    ----------
    moves
        A rotation h_j for each entry of ψ, stacked in ψ's shape. The identity leaves an entry out.
    chi2
        The function h ↦ χ²(P_h, P_Id), such as `pca_chi2` with its other arguments fixed.
    """
    sample = rotations("draws", draws, None, None, None)
    p = sample.shape[1]
    require_enough(len(sample), 1)
    entries = _values(target, sample[:2]).shape[1]
    turns = finite("moves", moves)
    turns = turns.reshape(-1, p, p) if turns.shape[-2:] == (p, p) else turns
    turns, which = np.unique(rotations("moves", turns, entries, p, p), axis=0, return_inverse=True)

    def summarise(block: slice) -> list[Floats]:
        here = sample[block]
        psi, log_density = _values(target, here), _log_density(log_prior, here)
        shifts, spreads, masses = np.empty((3, entries))
        for index, turn in enumerate(turns):
            there, mine = _turned(here, turn.T), which == index
            change = within("log_prior", log_prior(there), -np.inf) - log_density
            shifts[mine] = (_values(target, there) - psi)[:, mine].mean(axis=0)
            # The moved draws follow Π∘R_h. Under it, χ² needs the density ratio to the first
            # power only, and so has far lighter tails than under Π.
            with np.errstate(over="ignore"):
                spreads[mine] = np.mean(4 * np.sinh(change / 2) ** 2)
                masses[mine] = np.mean(np.expm1(change))
        return [shifts, spreads, masses]

    shifts, spreads, masses = block_means(len(sample), summarise)
    if not np.isfinite(spreads).all():
        return Estimate(0.0, 0.0)  # A move leaves the prior's support.
    if (spreads.max(axis=0) > spreads.sum(axis=0) / 4 + 1e-20).any():
        raise BadInput(
            "A few draws carry most of the prior's χ², so it cannot be estimated. "
            "Use smaller moves, or more draws."
        )
    require_zero_mean(masses, tolerance=1e-9)
    data_chi2 = np.array([chi2(turn) for turn in turns])[which]
    return jackknife(
        lambda a, b: bayesian_chapman_robbins(shifts=a, chi2=data_chi2, prior_chi2=b),
        shifts,
        spreads,
    )


def rotation_van_trees(
    *,
    draws: ArrayLike,
    log_prior: Function,
    target: Function,
    fisher_info: ArrayLike,
    directions: ArrayLike | None = None,
) -> Estimate:
    """Proposition 2 in its matrix form, which is Proposition 3 if the prior depends on tr U.

    Derivatives are central differences, with a step of 1e-5 radians.

    Parameters
    ----------
    fisher_info
        The whole sample's Fisher form at the identity, as a matrix over the directions: see
        `fisher_form`.
    directions
        Skew-symmetric matrices in the group's Lie algebra; by default, `plane_generators(p)`.
    """
    sample = rotations("draws", draws, None, None, None)
    p = sample.shape[1]
    given = None if directions is None else generators("directions", directions, p)
    require_enough(len(sample), p * (p - 1) // 2 if given is None else len(given))
    basis = plane_generators(p) if given is None else given
    data_info = symmetric("fisher_info", fisher_info, len(basis))
    lengths = np.linalg.norm(basis, 2, axis=(1, 2))
    if not lengths.all():
        raise BadInput("directions holds a zero matrix. Remove it.")
    steps = _STEP * basis / lengths[:, None, None]
    turns = np.eye(p) + steps + steps @ steps / 2  # The exponential, to rounding error.
    centre = _values(target, sample[:256]).mean(axis=0)
    scores = np.empty((len(sample), len(basis)))

    def summarise(block: slice) -> list[Floats]:
        here = sample[block]
        rises, slopes = [], []
        for turn in turns:
            ahead, behind = _turned(here, turn), _turned(here, turn.T)
            rises.append(_log_density(log_prior, ahead) - _log_density(log_prior, behind))
            slopes.append((_values(target, ahead) - _values(target, behind)).mean(axis=0))
        scale = lengths / (2 * _STEP)
        scores[block], jacobian = np.transpose(rises) * scale, np.transpose(slopes) * scale
        moments = mean_outer(_values(target, here) - centre, scores[block]) + jacobian
        return [data_info, jacobian, np.vstack([scores[block].mean(axis=0), moments]) / lengths]

    data_infos, jacobians, residuals = block_means(len(sample), summarise)
    require_zero_mean(residuals, tolerance=1e-6 * np.abs(residuals).max())
    return van_trees_estimate(data_infos, jacobians, scores)


def _turned(stack: Floats, turn: Floats) -> Floats:
    # One large product is several times quicker than many small ones.
    return (stack.reshape(-1, len(turn)) @ turn).reshape(stack.shape)


def _values(target: Function, stack: Floats) -> Floats:
    values = finite("target", target(stack))
    if values.shape[:1] != stack.shape[:1]:
        raise BadInput(
            f"target returned shape {values.shape} for {len(stack)} rotations. "
            "Return one value of ψ for each, along the first axis."
        )
    return values.reshape(len(stack), -1)


def _log_density(log_prior: Function, stack: Floats) -> Floats:
    return shaped("log_prior", log_prior(stack), len(stack))
