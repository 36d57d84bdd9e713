"""log E[L_k·L_l] for the likelihood ratios L_k = p(θ_k)/p(θ), without simulation.

These *overlaps* add up over independent parts of the data. A factor here holds the law at θ first,
and then at each θ_k. A point's diagonal entry is NaN or infinite if its ratio cannot be used: its
support is not within that of θ, or its variance is infinite or beyond the quadrature's reach.
"""

from typing import Any

import numpy as np
from scipy import special, stats

from simlab.base.arrays import Booleans, Floats
from simlab.problems.parametric.laws.complex_normal import ComplexNormals
from simlab.problems.parametric.laws.factors import (
    Factor,
    Multinomial,
    Multinomials,
    MultivariateNormal,
    Stacked,
)
from simlab.problems.parametric.numerics.batches import blocks, distinct

Arguments = dict[str, Floats]
"""A SciPy family's arguments by name, each (θ and the points, columns of the data)."""

_MOST_DENSITIES = 2**25
# The panels' edges on each side of the median, as the log-odds of the tail beyond them.
_LOG_ODDS = -np.array([34, 29, 24, 20, 16, 13, 10, 7.5, 5.5, 4, 3, 2, 1.25, 0.6, 0])


class NoFormula(Exception):
    """This law's overlaps must be found from draws."""


def overlaps(factor: Factor, order: int) -> Floats:
    """(points, points). A quadrature has `order` nodes in each panel."""
    if isinstance(factor, Stacked):
        return _independent_numbers(factor, order)
    if isinstance(factor, Multinomials):
        return np.asarray(sum(overlaps(row, order) for row in factor.rows))
    if isinstance(factor, Multinomial) and (factor.trials == factor.trials[0]).all():
        return np.asarray(factor.trials[0] * np.log1p(_count_overlaps(factor.shares)))
    if isinstance(factor, MultivariateNormal):
        return _normal_rows(factor.means[:, None], factor.roots) / 2
    if isinstance(factor, ComplexNormals):
        return _normal_rows(factor.means, factor.roots)
    raise NoFormula


def pair_cost(factor: Factor) -> float:
    """The rough number of operations that one entry takes, where that can be large."""
    if isinstance(factor, MultivariateNormal | ComplexNormals) and not factor.shared:
        size = factor.roots.shape[1]
        return float(size**3 + 10 * size * factor.width)
    return 10 * factor.width


def support_moves(factor: Factor) -> bool:
    if not isinstance(factor, Stacked):
        return False
    ends = factor.support()
    return bool((ends != ends[:, :1]).any())


def _count_overlaps(means: Floats) -> Floats:
    """Those of independent Poisson counts with these means."""
    changes = means[1:] - means[0]
    scaled = np.where(changes == 0, 0, changes / np.sqrt(means[0]))
    return scaled @ scaled.T


def _normal_rows(means: Any, roots: Any) -> Floats:
    """For complex normal rows with these Cholesky factors. Real ones have half of it.

    In units where θ gives a standard normal, let P_k be the precision, b_k = P_k·m_k and
    A = P_k + P_l − Id. Each row gives log det(P_k·P_l/A) + |b_k + b_l|²_{A⁻¹} − m_k·b_k − m_l·b_l.
    """
    shifts = (means[1:] - means[0]) @ np.linalg.inv(roots[0]).T
    count, rows, size = shifts.shape
    if len(roots) == 1:
        flat = shifts.reshape(count, -1)
        return np.asarray(2 * (flat.conj() @ flat.T).real)
    whiteners = np.linalg.solve(roots[1:], roots[0])
    precisions = whiteners.conj().mT @ whiteners
    pulls = shifts @ precisions.mT
    own = rows * np.linalg.slogdet(precisions)[1] - (shifts.conj() * pulls).real.sum(axis=(1, 2))
    finite = np.flatnonzero(np.linalg.eigvalsh(precisions)[:, 0] > 0.5 + 1e-6)
    found = np.full((count, count), np.inf)
    for at, k in enumerate(finite):
        others = finite[at:]
        joint = precisions[k] + precisions[others] - np.eye(size)
        logs = own[k] + own[others] - rows * np.linalg.slogdet(joint)[1]
        if (both := (pulls[k] + pulls[others]).mT).any():
            logs += (both.conj() * np.linalg.solve(joint, both)).real.sum(axis=(1, 2))
        found[k, others] = found[others, k] = logs
    return found


def _independent_numbers(factor: Stacked, order: int) -> Floats:
    """Columns with the same arguments, as in a sample of copies, are done once."""
    family = factor.family
    unnamed = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    names = unnamed[: len(factor.arguments) - len(factor.names)] + factor.names
    first, which = distinct(np.vstack(factor.arguments).T.astype(float))
    given = {name: own[:, first] for name, own in zip(names, factor.arguments, strict=True)}
    copies = np.bincount(which).astype(float)
    moving = {name for name, own in given.items() if (own != own[0]).any()}
    if family is stats.norm:
        zeros = np.zeros((factor.count, len(first)))
        return _normal_numbers(given.get("loc", zeros), given.get("scale", zeros + 1), copies)
    if family is stats.poisson and moving <= {"mu"}:
        return _count_overlaps(given["mu"] * copies)
    if family in (stats.binom, stats.bernoulli) and moving <= {"p"}:
        chances, trials = given["p"], copies * given.get("n", np.ones(1))[0]
        changes = chances[1:] - chances[0]
        scaled = np.where(changes == 0, 0, changes / np.sqrt(chances[0] * (1 - chances[0])))
        return np.array([np.log1p(own * scaled) @ trials for own in scaled])
    return _summed(family, given, copies, order)


def _normal_numbers(means: Floats, scales: Floats, copies: Floats) -> Floats:
    """`_normal_rows` for rows of one number, with the precisions written 1 + gain."""
    shifts, gains = (means[1:] - means[0]) / scales[0], (scales[0] / scales[1:]) ** 2 - 1
    if not gains.any():
        return np.asarray(shifts * copies @ shifts.T)
    pulls, rows = (1 + gains) * shifts, []
    for shift, gain, pull in zip(shifts, gains, pulls, strict=True):
        joint = 1 + gain + gains
        squares = (pull + pulls) ** 2 / joint - shift * pull - shifts * pulls
        rows.append(np.where(joint > 0, np.log1p(gain * gains / joint) + squares, np.nan) @ copies)
    return np.array(rows) / 2


def _summed(family: Any, given: Arguments, copies: Floats, order: int) -> Floats:
    """By a sum or a quadrature for each column."""
    count = len(next(iter(given.values()))) - 1
    ends = np.array([np.broadcast_to(e, (count + 1, len(copies))) for e in family.support(**given)])
    usable = ((ends[0, 1:] >= ends[0, 0]) & (ends[1, 1:] <= ends[1, 0])).all(axis=1)
    base = {name: own[0] for name, own in given.items()}
    if isinstance(family, stats.rv_discrete):
        density, (values, chances, remote) = family.logpmf, _atoms(family, base)
    else:
        moved = [end[1:][usable & (end[1:] != end[0]).any(axis=1)] for end in ends]
        density, (values, chances, remote) = (
            family.logpdf,
            _nodes(family, base, np.vstack(moved), order),
        )
    if count * values.size > _MOST_DENSITIES or not np.allclose(chances.sum(axis=0), 1):
        raise NoFormula
    total = np.zeros((count, count))
    for block in blocks(len(copies), 2**20 // (count * max(count, len(values)))):
        logs = density(values[:, block], **{k: own[:, None, block] for k, own in given.items()})
        excess = np.where(np.isfinite(logs[0]), np.expm1(logs[1:] - logs[0]), 0)
        terms = (excess * np.sqrt(chances[:, block])).transpose(2, 0, 1)
        covariances = terms @ terms.mT
        variances = np.diagonal(covariances, axis1=1, axis2=2)
        # Each ratio must average to 1, and its variance must not lie in the last of the tails.
        missed = (excess * chances[:, block]).sum(axis=1).T ** 2
        beyond = (terms**2 * remote[:, block].T[:, None]).sum(axis=2)
        usable &= (np.maximum(missed, beyond) <= 1e-5 * variances + 1e-24).all(axis=0)
        total += np.tensordot(copies[block], np.log1p(np.maximum(covariances, -1 + 1e-16)), 1)
    return np.where(usable & usable[:, None], total, np.nan)


def _atoms(family: Any, base: Arguments) -> tuple[Floats, Floats, Booleans]:
    """Each column's values, their chances, and which are the last before some are left out."""
    least, most = family.support(**base)
    low, high = family.ppf(1e-12, **base), family.isf(1e-12, **base)
    margin = (high - low) // 2 + 8
    low, length = np.maximum(low - margin, least), np.max(high - low + 2 * margin)
    if not length * len(low) < _MOST_DENSITIES / 8:
        raise NoFormula
    values = low + np.arange(length + 1)[:, None]
    remote = ((values == values[0]) & (low > least)) | ((values == values[-1]) & (values < most))
    return values, family.pmf(values, **base), remote


def _nodes(
    family: Any, base: Arguments, jumps: Floats, order: int
) -> tuple[Floats, Floats, Booleans]:
    """The same for a quadrature, whose panels also end at each of the `jumps`.

    It runs over the log-odds of the two tails, so it follows any scale, tail or pole.
    """
    nodes, weights = special.roots_legendre(order)
    halves = []
    for tail, quantile in ((family.cdf, family.ppf), (family.sf, family.isf)):
        further = special.logit(tail(jumps, **base)).clip(_LOG_ODDS[0], 0)
        common = np.repeat(_LOG_ODDS[:, None], jumps.shape[1], axis=1)
        edges = np.sort(np.vstack([common, further[(further < 0).any(axis=1)]]), axis=0)
        widths = np.diff(edges, axis=0)[:, None] / 2
        odds = np.concatenate(edges[:-1, None] + widths * (1 + nodes[:, None]))
        if odds.size > _MOST_DENSITIES / 32:
            raise NoFormula
        beyond = special.expit(odds)
        chances = np.concatenate(widths * weights[:, None]) * beyond * (1 - beyond)
        halves.append((quantile(beyond, **base), chances, odds < _LOG_ODDS[1]))
    values, chances, remote = map(np.vstack, zip(*halves, strict=True))
    return values, chances, remote
