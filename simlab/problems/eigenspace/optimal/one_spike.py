"""One spike over a flat bulk, under Haar: the exact posterior mean, with no chain, in O(p).

The data reduce to a tridiagonal matrix whose first coordinate is the true direction, and the
posterior of that direction is a Bingham law.
"""

import math
from functools import partial

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Columns, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.losses.subspace import Excess
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.optimal.rules import rule_for
from simlab.problems.eigenspace.optimal.solver import require_affordable
from simlab.problems.eigenspace.sampling import draws

_CHUNK_ROWS = 2**19


def suits(model: EigenspaceModel) -> bool:
    """Whether the spectrum has this form, and a risk large enough to be found as 1 − ‖E uuᵀ‖²."""
    counts = model.spectrum.counts
    if len(counts) != 2 or counts[0] != 1:
        return False
    return bool(1.01e-30 < model.information(np.array([0]), np.array([1]))[0] < 1.01e6 * model.p)


def route(model: EigenspaceModel) -> Route:
    largest = min(max(_CHUNK_ROWS // model.p, 1), 4096)
    return Route("tridiagonal", ["tridiagonal", *draws.law(model)], min(16, largest), largest)


def seconds(model: EigenspaceModel) -> float:
    return 3e-5 + 1e-6 * model.p


def simulation(loss: Loss, name: str) -> Simulation:
    """Plan `bayes` or `bayes_projection`, for the Hilbert–Schmidt or the excess loss."""
    model, optimal, traits = loss.model, name == "bayes", rule_for(loss, name).traits
    cost = seconds(model), 8.0 * 12 * max(_CHUNK_ROWS, model.p)
    require_affordable(*cost)
    miss = np.ptp(model.spectrum.values) if isinstance(loss, Excess) else 2.0
    replicates = partial(run_projection, model, miss, optimal) if traits else partial(run, model)
    return Simulation(
        route(model), ("haar",), replicates, *cost, loss.ceiling, traits, optimal, threads=True
    )


def run(model: EigenspaceModel, chunk: Chunk) -> Columns:
    """The Bayes estimator's Hilbert–Schmidt loss, and its risk given the data."""
    square, corner, along, _ = _moments(model, chunk).T
    risks = dict.fromkeys(("estimate", "lower", "upper"), 1 - square)
    return {"loss": 1 - 2 * corner + square, "standard": 2 * (1 - along)} | risks


def run_projection(model: EigenspaceModel, miss: float, ends: bool, chunk: Chunk) -> Columns:
    """As `run`, for the best projection, which is PCA. `miss` is the loss at a right angle."""
    _, _, along, missed = _moments(model, chunk).T
    names = ("estimate", "lower", "upper", "standard") if ends else ("estimate",)
    return {"loss": miss * missed} | dict.fromkeys(names, miss * (1 - along))


def _exponents(model: EigenspaceModel, chunk: Chunk) -> Floats:
    """T in the posterior exp(uᵀTu), (size, p, 2): each diagonal entry and the one to its left."""
    rng, p = chunk.rng("tridiagonal"), model.p
    bands = np.zeros((chunk.size, p, 2))
    if isinstance(model.observation, NoisyMatrix):
        signal = (model.spectrum.values[0] - model.spectrum.values[1]) / model.observation.sigma
        bands[:, :, 0] = rng.normal(0, math.sqrt(2), (chunk.size, p))
        bands[:, 0, 0] += signal
        bands[:, 1:, 1] = np.sqrt(rng.chisquare(p - np.arange(1, p), (chunk.size, p - 1)))
        bands *= signal / 2
        return bands

    # XᵀX is L Lᵀ, for a lower bidiagonal L whose squared entries are these.
    log_ratio = float(model.spectrum.log_ratio(np.array([0]), np.array([1]))[0])
    rank, linked = min(model.n, p), min(model.n, p - 1)
    diagonal = rng.chisquare(model.n - np.arange(rank), (chunk.size, rank))
    diagonal[:, 0] *= math.exp(log_ratio)
    below = rng.chisquare(p - 1 - np.arange(linked), (chunk.size, linked))
    bands[:, :rank, 0] = diagonal
    bands[:, 1 : linked + 1, 0] += below
    bands[:, 1 : linked + 1, 1] = np.sqrt(diagonal[:, :linked] * below)
    bands *= -math.expm1(-log_ratio) / 2
    return bands


def _moments(model: EigenspaceModel, chunk: Chunk) -> Floats:
    def compute() -> Floats:
        from simlab.problems.eigenspace.optimal.contour_kernel import bingham_moments

        bands, moments = _exponents(model, chunk), np.empty((chunk.size, 4))
        # A shift leaves the law unchanged, and this one keeps the largest eigenvalue's digits.
        bands[:, :, 0] -= bands[:, :1, 0].copy()
        bingham_moments(bands, moments)
        return moments

    return chunk.shared("bingham moments", compute)
