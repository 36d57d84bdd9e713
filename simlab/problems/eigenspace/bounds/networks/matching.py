"""The matched bound: the network, with exact two-dimensional risks on a fractional matching."""

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.problems.eigenspace.bounds.networks.network import conductances, least_energy
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.plane import minimax_risks

_LEVELS_PER_SIDE = 16
_MAX_STEPS = 5
_TOLERANCE = 2e-4


def best_matching(model: EigenspaceModel, nodes: Nodes) -> tuple[float, Floats]:
    """The least energy and the conductances, after Frank–Wolfe steps over pairs near the gap."""
    near = nodes.nearest_levels(_LEVELS_PER_SIDE)
    block = np.ix_(near, near)
    plain = conductances(model, nodes)
    gains = _gains(model, nodes, near, plain[block])

    def solve(matching: Floats) -> tuple[float, Floats, Floats]:
        between = plain.copy()
        between[block] += gains * matching
        energy, _, drops = least_energy(nodes.counts, nodes.target, between)
        return energy, gains * drops[block] ** 2, between

    matching = np.zeros(gains.shape)
    energy, slopes, between = solve(matching)
    for _ in range(_MAX_STEPS):
        direction = greedy_matching(slopes, nodes.counts[near]) - matching
        rise = np.vdot(slopes, direction) / 2
        if rise <= _TOLERANCE * energy * matching.any():
            break
        step, trial = 1.0, solve(matching + direction)
        if (final_rise := np.vdot(trial[1], direction) / 2) < 0:
            step = rise / (rise - final_rise)
            trial = solve(matching + step * direction)
        if trial[0] <= energy:
            break
        matching += step * direction
        energy, slopes, between = trial
    return energy, between


def greedy_matching(weights: Floats, counts: Floats) -> Floats:
    """How many disjoint pairs to form between each two nodes, taking the heaviest kind first."""
    weights, left, pairs = weights.copy(), counts.copy(), np.zeros(weights.shape)
    while True:
        first, second = divmod(int(weights.argmax()), len(counts))
        if weights[first, second] <= 0:
            return pairs
        pairs[first, second] = pairs[second, first] = taken = min(left[first], left[second])
        for node in (first, second):
            left[node] -= taken
            if not left[node]:
                weights[node] = weights[:, node] = 0


def _gains(model: EigenspaceModel, nodes: Nodes, near: Integers, plain: Floats) -> Floats:
    """What one matched pair adds to the conductance: r/(1 − 2r) in place of 2/I."""
    information = nodes.information[np.ix_(near, near)]
    # Below this range 1 − 2r has no digits left, and the pair is as good as tied already.
    first, second = np.nonzero(np.triu((information > 1e-8) & (information < 1e290)))
    risks = minimax_risks(model, nodes.top[near[first]], nodes.top[near[second]])
    per_pair = plain[first, second] / (nodes.counts[near[first]] * nodes.counts[near[second]])
    gains = np.zeros(plain.shape)
    gains[first, second] = gains[second, first] = np.maximum(risks / (1 - 2 * risks) - per_pair, 0)
    return gains
