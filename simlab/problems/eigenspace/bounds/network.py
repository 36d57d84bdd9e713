"""The Laplacian bound: the least energy of an electrical network on the eigenvalues."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from simlab.base.arrays import Booleans, Floats
from simlab.groups import TracePrior
from simlab.problems.eigenspace.bounds.found import Found
from simlab.problems.eigenspace.bounds.nodes import Nodes, tail_factor
from simlab.problems.eigenspace.model import Model

# Lowering a conductance keeps the bound valid, and near-ties would otherwise ruin the solve.
_MAX_STIFFNESS = 1e9
_GOLDEN = (math.sqrt(5) - 1) / 2


class Solution(NamedTuple):
    """A lower bound on the least energy, and the differences b_k − b_l that attain it."""

    energy: float
    drops: Floats


def laplacian(model: Model, parts: list[Nodes]) -> Found:
    """The bound on the Bayes risk under the model's prior, for the Hilbert–Schmidt loss."""
    solutions = (
        least_energy(nodes.counts, nodes.inside, conductances(model, nodes)) for nodes in parts
    )
    return Found(sum(solution.energy for solution in solutions))


def excess_laplacian(model: Model, parts: list[Nodes]) -> Found:
    """The same for projections' excess risk, where row k costs |λ_k − μ| for any μ in the gap."""
    (nodes,) = parts  # The target is the leading eigenvectors, so there is one boundary.
    values, last = model.spectrum.values, int(model.in_target.sum()) - 1
    gap = values[last] - values[last + 1]
    if gap < 1e-300:
        return Found(0.0)
    nearest = values[np.where(nodes.inside, nodes.bottom, nodes.top)]
    with np.errstate(over="ignore"):
        heights = ((nearest - values[last + 1]) / gap).clip(-1e250, 1e250)
    plain = conductances(model, nodes)

    def energy(pivot: float) -> float:
        costs = np.abs(heights - pivot)
        weighted = plain * np.add.outer(costs, costs) / 2
        return least_energy(nodes.counts * costs, nodes.inside, weighted).energy

    # The energy is concave in μ, and often largest at an end of the gap.
    low, high = 1e-6, 1 - 1e-6
    inner = low + _GOLDEN * (high - low)
    energies = {pivot: energy(pivot) for pivot in (low, inner, high)}
    for _ in range(10):
        mirror = low + high - inner
        energies[mirror] = energy(mirror)
        inner, worse = sorted((inner, mirror), key=energies.__getitem__, reverse=True)
        low, high = (worse, high) if worse < inner else (low, worse)
    pivot = max(energies, key=energies.__getitem__)
    return Found(gap * energies[pivot], f"μ={values[last + 1] + gap * pivot:.4g}")


def conductances(model: Model, nodes: Nodes) -> Floats:
    """2/(I + J) summed over the pairs between two nodes, where J is the prior's information."""
    information = tail_factor(model) * nodes.information
    if model.h:
        information += TracePrior(model.p, model.h).information
    between: Floats = np.outer(2 * nodes.counts, nodes.counts) / np.maximum(information, 1e-20)
    np.fill_diagonal(between, 0)
    return between


def least_energy(masses: Floats, inside: Booleans, between: Floats) -> Solution:
    """Minimise Σ m_k (b_k − y_k)² + Σ_(k<l) c_kl (b_k − b_l)², where y indicates `inside`.

    An inexact minimiser overstates a minimum. So the value is that of the dual problem at the flow
    c_kl (b_k − b_l), which is a lower bound whatever b is.
    """
    between = capped(masses, between, _MAX_STIFFNESS)
    jumps = np.subtract.outer(inside, inside, dtype=float)
    # Solving for b − y keeps the digits of a tiny risk.
    _, errors, _ = lapack.dposv(stiffness(masses, between), -(between * jumps).sum(axis=1))
    drops = jumps + np.subtract.outer(errors, errors)
    flows = between * drops
    outflows = flows.sum(axis=1)
    energy = np.vdot(flows, jumps - drops / 2) - outflows @ (outflows / masses)
    return Solution(max(float(energy), 0.0), drops)


def capped(masses: Floats, between: Floats, limit: float) -> Floats:
    """The conductances, lowered to at most `limit` times the mass at either end."""
    lowered: Floats = np.minimum(between, np.minimum.outer(limit * masses, limit * masses))
    return lowered


def stiffness(masses: Floats, between: Floats) -> Floats:
    """The diagonal matrix of the masses, plus the graph Laplacian."""
    matrix = -between
    np.fill_diagonal(matrix, masses + between.sum(axis=1))
    return matrix
