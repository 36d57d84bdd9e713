"""The path bound for `model=svd`, with σ = 1. docs/svd_proofs.md has the proof.

The Bayes rule's mean has a diagonal b, read as a function of the singular value: even for a
subspace, and odd for the signal. Each kind of path through the data's entries charges the square of
a linear form in b, and in its Taylor coefficients β at 0. The bound is the least total charge.
"""

import math

import numpy as np
from scipy.linalg import lapack

from simlab.base.arrays import Floats

LONGEST = 24
# Lowering a charge keeps the bound valid, and stiffer ones would ruin the solve.
_MAX_STIFFNESS = 1e9


def path_energy(
    strengths: Floats,
    counts: Floats,
    target: Floats,
    nulls: tuple[int, int],
    *,
    odd: bool,
    longest: int = LONGEST,
) -> float:
    """The least of Σ counts·(b − target)² plus the charges for paths of up to `longest` edges.

    Parameters
    ----------
    strengths, counts, target
        For each level of the signal. The target is 0 outside the signal.
    nulls
        p − r and q − r.
    """
    forms, masses = _null_forms(strengths, counts, nulls, odd, longest)
    pairs = list(_pair_forms(strengths, counts, sum(nulls) if odd else nulls[1], odd, longest))
    levels, target = len(strengths), np.pad(target, (0, len(masses) - len(strengths)))

    matrix = forms.T @ forms + np.diag(masses)
    for own, other in pairs:
        matrix[:levels, :levels] += np.diag((own**2).sum(axis=1) + (other**2).sum(axis=0))
        matrix[:levels, :levels] += own * other + (own * other).T

    def charges(b: Floats) -> list[Floats]:
        return [forms @ b, *(own * b[:levels, None] + other * b[:levels] for own, other in pairs)]

    def forces(flows: list[Floats]) -> Floats:
        """The transpose of `charges`."""
        total: Floats = flows[0] @ forms
        for (own, other), flow in zip(pairs, flows[1:], strict=True):
            total[:levels] += (own * flow).sum(axis=1) + (other * flow).sum(axis=0)
        return total

    # An inexact minimiser would overstate the minimum, so the value is the dual's at its flows.
    jumps = charges(target)
    errors = lapack.dposv(matrix, -forces(jumps))[1]
    flows = [jump + change for jump, change in zip(jumps, charges(errors), strict=True)]
    gain = sum(np.vdot(flow, 2 * jump - flow) for flow, jump in zip(flows, jumps, strict=True))
    return max(float(gain - forces(flows) ** 2 @ (1 / masses)), 0.0)


def _null_forms(
    strengths: Floats, counts: Floats, nulls: tuple[int, int], odd: bool, longest: int
) -> tuple[Floats, Floats]:
    """The forms, as rows, for paths that meet the signal once, and every variable's mass.

    The variables are b at each level, and then each β_e times the root of the number of paths with
    e edges that never meet the signal, which gives it the mass 1.
    """
    levels, logs = len(strengths), np.log(strengths)
    lone = {e: _log_paths(nulls, e // 2 + 1, (e + 1) // 2) for e in range(odd, longest, 2)}
    lone = {e: count for e, count in lone.items() if count > -math.inf}
    blocks = [np.empty((0, levels + len(lone)))]
    # A longer path would involve an unconstrained β, which could make its charge zero.
    for edges in range(1, min(max(lone, default=odd - 2) + 2, longest) + 1):
        ways = [_log_through(nulls, before, edges - before, odd) for before in range(edges + 1)]
        # The form is (b − Σ_(e < edges) β_e·s^e)/s^edges. These are its coefficients' logs.
        terms = [e * logs - n / 2 if e < edges else logs - math.inf for e, n in lone.items()]
        sizes = np.column_stack([0 * logs, *terms])
        scale = (np.logaddexp.reduce(ways) + np.log(counts)) / 2 - edges * logs
        scale = np.minimum(scale, math.log(_MAX_STIFFNESS) / 2 - sizes.max(axis=1))
        entries = np.exp(sizes + scale[:, None])
        blocks.append(np.hstack([np.diag(entries[:, 0]), -entries[:, 1:]]))
    return np.vstack(blocks), np.append(counts, np.ones(len(lone)))


def _log_through(nulls: tuple[int, int], before: int, after: int, odd: bool) -> float:
    """The log of the number of paths with these many edges before and after a signal direction."""
    left, right = (before + 1) // 2, before // 2
    if odd:
        return _log_paths(nulls, left + after // 2, right + (after + 1) // 2)
    return _log_paths(nulls, left + (after + 1) // 2, right + after // 2)


def _log_paths(nulls: tuple[int, int], left: int, right: int) -> float:
    """The log of the ways to visit so many directions outside the signal on each side, in order."""
    ways = math.perm(nulls[0], left) * math.perm(nulls[1], right)
    return math.log(ways) if ways else -math.inf


def _pair_forms(
    strengths: Floats, counts: Floats, detours: int, odd: bool, longest: int
) -> list[tuple[Floats, Floats]]:
    """For paths within the signal: pairs of matrices, for the forms own_kl·b_k + other_kl·b_l."""
    first, second = strengths[:, None], strengths
    pairs = np.triu(np.outer(counts, counts), 1)
    gaps, sums = np.where(pairs > 0, first - second, 1), first + second
    ties = np.diag(counts * (counts - 1) / 2)
    squares, detours = first**2 + second**2, detours * (longest > 1)
    ones = np.ones_like(pairs)
    if odd:
        forms = [
            (pairs, gaps, ones, -ones),
            (pairs + ties, sums, ones, ones),
            (pairs * detours * squares, gaps * sums, ones / first, -ones / second),
        ]
    else:
        forms = [(2 * pairs * (squares + detours), gaps * sums, ones, -ones)]
    scaled = []
    for number, divisor, own, other in forms:
        limit = math.sqrt(_MAX_STIFFNESS) / np.maximum(np.abs(own), np.abs(other))
        scale = np.minimum(np.sqrt(number) / np.abs(divisor), limit)
        scaled.append((scale * own, scale * other))
    return scaled
