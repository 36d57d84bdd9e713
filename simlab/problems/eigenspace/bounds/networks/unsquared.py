"""The Laplacian bound's argument for the unsquared losses, where Hölder replaces Cauchy–Schwarz.

A flow f across the target's boundary gives a random matrix Z, made of scores, such that
E⟨P̂ − P, Z⟩ = Σ f for every estimator. So an estimator errs by about Σ f/‖Z‖, and ‖Z‖ concentrates.
"""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Found
from simlab.problems.eigenspace.bounds.networks.network import between_nodes, least_energy
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes

# Adding these multiples of the least information evens the flow out, which thins the tail of ‖Z‖.
_EVENING = (0, 1, 4, 16)
_DEVIATIONS = np.linspace(0.25, 40, 160)


def scores(nodes: Nodes, operator: bool) -> Found:
    """A bound on the minimax risk of ‖P̂ − P‖_HS/√2 or of ‖P̂ − P‖_op, for all estimators."""
    model, information = nodes.model, nodes.information.clip(max=1e300)
    across = nodes.inside[:, None] & ~nodes.inside
    pairs = np.outer(nodes.counts, nodes.counts)
    # In a bin, a pair may carry more than the mean information, but no more than the outermost.
    widest = model.information(nodes.top[:, None], nodes.bottom)
    widest = np.maximum(widest, widest.T).clip(max=1e300)
    swaps = min(model.d, model.p - model.d)

    def bound(evening: float) -> float:
        evened = information + evening * information[across].min() + 1e-6
        between = between_nodes(nodes.counts, evened) * (across | across.T)
        flows = (between * least_energy(nodes.counts, nodes.target, between).drops).clip(0) * across
        total, outflows = flows.sum(), flows.sum(axis=0) + flows.sum(axis=1)
        each = flows / pairs
        mean = math.sqrt(np.vdot(flows, each * information) / 2)
        reach, tail = _off_diagonal(nodes, swaps, mean, (each * np.sqrt(widest / 2)).max())
        if operator:
            # The off-diagonal part has rank at most 2·swaps, and no useful estimate errs over 3/2.
            root = math.sqrt(2 * swaps)
            return float(((total - 1.5 * root * tail) / (2 * total + root * reach + 1e-300)).max())
        norms = np.sqrt(outflows @ (outflows / nodes.counts) + reach**2) + 1e-300
        return float(((total - math.sqrt(2 * swaps) * tail) / norms).max() / math.sqrt(2))

    return Found(max(0.0, *map(bound, _EVENING)))


def _off_diagonal(nodes: Nodes, swaps: int, mean: float, largest: float) -> tuple[Floats, Floats]:
    """Thresholds for the norm of Z's off-diagonal part, and bounds on its mean excess over each.

    `mean` is that norm's root mean square, and `largest` is the most that one pair gives of it.
    """
    t, model = _DEVIATIONS, nodes.model
    if model.observation.symmetric:
        return mean + largest * t, largest / t * np.exp(-(t**2) / 2)
    # Given the smaller side's coordinates the scores are Gaussian, up to this much wider.
    usual, rate = 1 + math.sqrt(swaps / model.n), 1 / math.sqrt(model.n)
    slopes = (usual * largest + rate * mean) / t + 2 * rate * largest
    return (usual + rate * t) * (mean + largest * t), 2 * slopes * np.exp(-(t**2) / 2)
