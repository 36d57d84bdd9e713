"""Priors with finitely many atoms for one draw of N(θ, 1), and the least favourable of them."""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.losses import Squared

# The trapezoid rule integrates these analytic, Gaussian-tailed functions to rounding error.
_STEP = 0.25
_TAIL = 8.5
_TOLERANCE = 5e-6


class AtomicPrior:
    def __init__(self, atoms: Floats, weights: Floats) -> None:
        self.atoms, self.weights = atoms, weights / weights.sum()

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return rng.choice(self.atoms, size, p=self.weights)

    def posterior_mean(self, means: Floats) -> Floats:
        # With atoms ±a, subtracting nearly equal likelihoods would lose a tiny reach's digits.
        if len(self.atoms) == 2:
            atom = float(self.atoms[1])
            return atom * np.tanh(atom * means)
        likelihoods = np.exp(-((means[:, None] - self.atoms) ** 2) / 2)
        found: Floats = likelihoods @ (self.weights * self.atoms) / (likelihoods @ self.weights)
        return found

    def risk(self, truths: Floats) -> Floats:
        """The risk of the posterior mean at each θ in the atoms' range."""
        nodes = _nodes(self.atoms.max())
        first = np.searchsorted(nodes, truths - _TAIL)
        window = first[:, None] + np.arange(round(2 * _TAIL / _STEP))
        errors = self.posterior_mean(nodes)[window] - truths[:, None]
        risks: Floats = np.sum(errors**2 * _masses(nodes[window] - truths[:, None]), axis=1)
        return risks


def solve(reach: float) -> tuple[AtomicPrior, float, float]:
    """The least favourable prior on [−reach, reach], its Bayes risk, and its rule's largest risk.

    The two risks meet at the optimum. Until they do, add atoms where the risk peaks, and choose
    the weights again. Unlike that for a user's `Model`, the largest risk here is proven.
    """
    offsets = np.array([reach])
    prior = _symmetric(offsets, np.ones(1))
    grid = np.linspace(0, reach, 200 + math.ceil(reach / 0.02))
    for _ in range(30):
        lower = float(prior.weights @ prior.risk(prior.atoms))
        risks = prior.risk(grid)
        if risks.max() <= lower * (1 + _TOLERANCE):
            break
        if len(offsets) == 1:
            offsets = np.linspace(0, reach, 2 + math.ceil(2 * reach))
        else:
            peaks = _peaks(grid, risks, above=lower * (1 + _TOLERANCE / 2))
            offsets = np.append(offsets, peaks)
        prior = _symmetric(offsets, _best_weights(offsets))
    lower = float(prior.weights @ prior.risk(prior.atoms))
    return prior, lower, _largest_risk(prior, reach)


def _symmetric(offsets: Floats, weights: Floats) -> AtomicPrior:
    return AtomicPrior(np.concatenate([-offsets, offsets]), np.tile(weights, 2))


def _nodes(reach: float) -> Floats:
    return np.arange(-reach - _TAIL - _STEP, reach + _TAIL + 2 * _STEP, _STEP)


def _masses(noise: Floats) -> Floats:
    return np.exp(-(noise**2) / 2) * (_STEP / math.sqrt(2 * math.pi))


def _peaks(grid: Floats, risks: Floats, above: float) -> Floats:
    """The local maxima, each refined by the parabola through it and its neighbours."""
    left, middle, right = risks[:-2], risks[1:-1], risks[2:]
    at = (middle > left) & (middle >= right) & (middle > above)
    shifts = (right - left)[at] / (2 * (2 * middle - left - right)[at])
    peaks: Floats = grid[1:-1][at] + grid[1] * shifts
    return peaks


def _largest_risk(prior: AtomicPrior, reach: float) -> float:
    """An upper bound on the risk over the whole interval, not only on a grid.

    Any estimator's risk R has R″ ≥ −(R + 2), so it rises little between close points.
    """
    grid = np.linspace(0, reach, 1000 + math.ceil(reach / 0.003))
    slack = grid[1] ** 2 / 8
    return float((prior.risk(grid).max() + 2 * slack) / (1 - slack))


def _best_weights(offsets: Floats) -> Floats:
    """The weights on the pairs ±offsets that maximise the Bayes risk."""
    atoms = np.concatenate([-offsets, offsets])[:, None]
    table = _masses(_nodes(offsets.max()) - atoms)
    weights: Floats = Squared().decider(atoms).hardest(table, _TOLERANCE / 10).reshape(2, -1).sum(0)
    return weights
