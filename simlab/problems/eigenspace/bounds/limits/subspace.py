"""Limits of risks. They are not bounds at any finite size."""

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes, gaussian, tail_factor
from simlab.problems.eigenspace.model.model import EigenspaceModel

_MAX_PAIRS = 4_000_000


def asymptotic(model: EigenspaceModel, parts: list[Nodes], loss: str) -> Found:
    """The leading term as the noise vanishes: Σ 2/I_ij, Wahl's (1.3), or its like for the loss."""
    if loss not in ("hs", "excess", "operator"):
        raise Inapplicable("An unsquared loss has no closed-form limit.")
    if loss == "operator" and min(model.d, model.p - model.d) > 1:
        raise Inapplicable("The operator loss has no closed-form limit unless d or p − d is 1.")
    values, inside = model.spectrum.values, model.in_target
    counts = model.spectrum.counts.astype(float)

    def total(heights: Floats, sizes: Floats, rows: Booleans, information: Floats) -> float:
        gaps = np.subtract.outer(heights[rows], heights[~rows])
        costs = gaps if loss == "excess" else 2 if loss == "hs" else 1
        with np.errstate(divide="ignore", over="ignore"):
            return float(sizes[rows] @ (costs / information) @ sizes[~rows])

    first, second = np.flatnonzero(inside), np.flatnonzero(~inside)
    if len(first) * len(second) <= _MAX_PAIRS:
        return Found(total(values, counts, inside, model.information(first[:, None], second)))
    binned = 0.0
    for nodes in parts:
        middles = (values[nodes.top] + values[nodes.bottom]) / 2
        across = nodes.information[np.ix_(nodes.inside, ~nodes.inside)]
        binned += total(middles, nodes.counts, nodes.inside, tail_factor(model) * across)
    return Found(binned, "approximate: distant eigenvalues are binned")


def large_p(model: EigenspaceModel, loss: str) -> float:
    """The minimax risk Σ(1 − c⁴) of a fixed number of spikes as p grows, at this strength."""
    counts, missed = _missed_overlaps(model, loss)
    return float(counts @ (missed * (2 - missed)))


def large_p_pca(model: EigenspaceModel, loss: str) -> float:
    """PCA's risk Σ 2(1 − c²) in the same limit."""
    counts, missed = _missed_overlaps(model, loss)
    return float(2 * counts @ missed)


def _missed_overlaps(model: EigenspaceModel, loss: str) -> tuple[Integers, Floats]:
    """The number of spikes at each level, and 1 − c² for that level.

    c² is the limiting squared overlap of a spike's eigenvector with its sample version.
    """
    spectrum = model.spectrum
    bulk = int(spectrum.counts.argmax())
    if 2 * spectrum.counts[bulk] <= model.p:
        raise Inapplicable("It needs a spiked spectrum, with most eigenvalues equal.")
    if loss != "hs" or gaussian(model) is not model:
        raise Inapplicable("It needs the Hilbert–Schmidt loss and Gaussian noise.")
    spikes = np.flatnonzero(model.in_target != model.in_target[bulk])
    with np.errstate(over="ignore", divide="ignore"):
        if model.observation.has_covariance:
            excess, gamma = np.expm1(spectrum.log_ratio(spikes, np.array(bulk))), model.p / model.n
            weakness, leak = gamma / excess**2, gamma / excess
        else:
            weakness = model.p / model.information(spikes, np.array(bulk))
            leak = np.zeros(len(spikes))
    above = weakness < 1
    missed = np.divide(weakness + leak, 1 + leak, out=np.ones(len(spikes)), where=above)
    return spectrum.counts[spikes], missed
