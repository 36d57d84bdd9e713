"""The Laplacian bound: the least energy of an electrical network on the eigenvalues."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from simlab.base.arrays import Floats
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes, tail_factor
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.priors.trace import Trace

# Lowering a conductance keeps the bound valid, and near-ties would otherwise ruin the solve.
_MAX_STIFFNESS = 1e9


class Solution(NamedTuple):
    """A lower bound on the least energy, with the minimiser b and its differences b_k − b_l."""

    energy: float
    values: Floats
    drops: Floats


def laplacian(model: EigenspaceModel, parts: list[Nodes]) -> float:
    """The bound on the Bayes risk under the model's prior, for the Hilbert–Schmidt loss."""
    solutions = (
        least_energy(nodes.counts, nodes.target, conductances(model, nodes)) for nodes in parts
    )
    return sum(solution.energy for solution in solutions)


def conductances(model: EigenspaceModel, nodes: Nodes) -> Floats:
    """2/(I + J) summed over the pairs between two nodes, where J is the prior's information."""
    information = tail_factor(model) * nodes.information
    if isinstance(model.prior, Trace) and model.prior.h:
        information += model.prior.on(model.p).information
    return between_nodes(nodes.counts, information)


def between_nodes(counts: Floats, information: Floats) -> Floats:
    """The conductances for `least_energy`, from each node's size and each pair's information."""
    between: Floats = np.outer(2.0 * counts, counts) / np.maximum(information, 1e-20)
    np.fill_diagonal(between, 0)
    return between


def least_energy(masses: Floats, target: Floats, between: Floats) -> Solution:
    """Minimise Σ m_k (b_k − y_k)² + Σ_(k<l) c_kl (b_k − b_l)² over b, where y is the `target`.

    An inexact minimiser overstates a minimum. So the value is that of the dual problem at the flow
    c_kl (b_k − b_l), which is a lower bound whatever b is.
    """
    between = capped(masses, between, _MAX_STIFFNESS)
    jumps = np.subtract.outer(target, target)
    # Solving for b − y keeps the digits of a tiny risk.
    _, errors, _ = lapack.dposv(stiffness(masses, between), -(between * jumps).sum(axis=1))
    drops = jumps + np.subtract.outer(errors, errors)
    flows = between * drops
    outflows = flows.sum(axis=1)
    energy = np.vdot(flows, jumps - drops / 2) - outflows @ (outflows / masses)
    return Solution(max(float(energy), 0.0), target + errors, drops)


def capped(masses: Floats, between: Floats, limit: float) -> Floats:
    """The conductances, lowered to at most `limit` times the mass at either end."""
    lowered: Floats = np.minimum(between, np.minimum.outer(limit * masses, limit * masses))
    return lowered


def stiffness(masses: Floats, between: Floats) -> Floats:
    """The diagonal matrix of the masses, plus the graph Laplacian."""
    matrix = -between
    np.fill_diagonal(matrix, masses + between.sum(axis=1))
    return matrix
