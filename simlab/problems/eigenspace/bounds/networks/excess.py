"""Bounds on the excess risk tr Σ(P − P̂) of rank-d projections, for the leading d eigenvectors."""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Found
from simlab.problems.eigenspace.bounds.networks.network import conductances, least_energy
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes
from simlab.problems.eigenspace.model.model import EigenspaceModel

_GOLDEN = (math.sqrt(5) - 1) / 2
_SECTIONS = 10
_MAX_ASCENTS = 60


def eigengap(model: EigenspaceModel) -> float:
    """λ_d − λ_(d+1), or 0 once it is too small to keep its digits."""
    values, inside = model.spectrum.values, model.in_target
    gap = float(values[inside][-1] - values[~inside][0])
    return gap if gap > 1e-300 else 0.0


def laplacian(model: EigenspaceModel, nodes: Nodes) -> Found:
    """The network in which row k costs |λ_k − μ|, at the best μ in the gap."""
    heights, plain = _heights(model, nodes), conductances(model, nodes)

    def energy(pivot: float) -> float:
        costs = np.abs(heights - pivot)
        weighted = plain * np.add.outer(costs, costs) / 2
        return least_energy(nodes.counts * costs, nodes.target, weighted).energy

    # The energy is concave in μ, and often largest at an end of the gap.
    low, high = 1e-6, 1 - 1e-6
    inner = low + _GOLDEN * (high - low)
    energies = {pivot: energy(pivot) for pivot in (low, inner, high)}
    for _ in range(_SECTIONS):
        mirror = low + high - inner
        energies[mirror] = energy(mirror)
        inner, worse = sorted((inner, mirror), key=energies.__getitem__, reverse=True)
        low, high = (worse, high) if worse < inner else (low, worse)
    pivot = max(energies, key=energies.__getitem__)
    return Found(eigengap(model) * energies[pivot], f"μ at {pivot:.0%} of the gap")


def projection(model: EigenspaceModel, nodes: Nodes) -> Found:
    """The least excess risk of a mean diagonal b that projections can have, by dual ascent.

    Row k of a projection needs Σ_l (b_k − b_l)²/I_kl ≤ b_k(1 − b_k), and the trace is d. Any
    multipliers ν > 0 and μ for these give a bound, and ν_k = |λ_k − μ| gives `laplacian`.
    """
    counts, target, plain = nodes.counts, nodes.target, conductances(model, nodes)
    slopes = _heights(model, nodes) - 1 / 2
    costs, best = np.abs(slopes), 0.0
    for _ in range(_MAX_ASCENTS):
        masses, weighted = counts * costs, plain * np.add.outer(costs, costs) / 2
        shifts = slopes / costs / 2 + 1 / 2 - target
        energy, diagonal, drops = least_energy(masses, target + shifts, weighted)
        value = energy * (1 - 1e-12) - float(masses @ shifts**2)
        best, gain = max(best, value), value - best
        if gain <= 1e-5 * best:
            break

        if counts.sum() == model.p:  # The trace is known only if no eigenvalue was left out.
            response = least_energy(masses, 1 / (2 * costs), weighted)
            step = counts @ (diagonal - target) / (counts @ response.values)
            slopes = slopes - step
            diagonal, drops = diagonal - step * response.values, drops - step * response.drops
        used = (2 * diagonal - 1) ** 2 + 2 * (plain * drops**2).sum(axis=1) / counts
        costs = np.maximum(costs * np.sqrt(used.clip(0.1, 10)), 1e-3)
    return Found(eigengap(model) * best)


def _heights(model: EigenspaceModel, nodes: Nodes) -> Floats:
    """(λ − λ_(d+1)) in units of the gap, where a bin counts as its level nearest to the gap."""
    values = model.spectrum.values
    nearest = values[np.where(nodes.inside, nodes.bottom, nodes.top)]
    if not (gap := eigengap(model)):
        return nodes.target
    with np.errstate(over="ignore"):
        heights: Floats = ((nearest - values[~model.in_target][0]) / gap).clip(-1e250, 1e250)
    return heights
