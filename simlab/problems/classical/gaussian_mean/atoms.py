"""Priors with finitely many atoms for one draw of N(θ, 1), and the least favourable of them."""

import math
from functools import cached_property

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.losses.builtin import Squared

# The trapezoid rule integrates these analytic, Gaussian-tailed functions to rounding error.
_STEP = 0.25
_TAIL = 8.5
_TOLERANCE = 5e-6


def affine_risk(reach: float) -> float:
    """The minimax risk among affine estimators. It is also the best one's shrinkage factor."""
    return 1 / (1 + reach**-2)


class AtomicPrior:
    def __init__(self, atoms: Floats, weights: Floats) -> None:
        self.atoms, self.weights = atoms, weights / weights.sum()

    @cached_property
    def lower(self) -> float:
        """The Bayes risk."""
        return float(self.weights @ self.risk(self.atoms))

    @cached_property
    def upper(self) -> float:
        """A proven upper bound on the minimax risk over the range of symmetric atoms.

        Any estimator's risk R has R″ ≥ −(R + 2), so it rises little between a grid's points.
        """
        reach = float(self.atoms.max())
        grid = np.linspace(0, reach, 1000 + math.ceil(reach / 0.003))
        slack = grid[1] ** 2 / 8
        return min(float((self.risk(grid).max() + 2 * slack) / (1 - slack)), affine_risk(reach))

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


def solve(reach: float) -> AtomicPrior:
    """The least favourable prior on [−reach, reach].

    Its Bayes risk is its rule's largest risk. Until they meet, add atoms where the risk peaks, and
    choose the weights again.
    """
    offsets = np.array([reach])
    prior = AtomicPrior(np.array([-reach, reach]), np.ones(2))
    grid = np.linspace(0, reach, 200 + math.ceil(reach / 0.02))
    for _ in range(30):
        risks = prior.risk(grid)
        if risks.max() <= prior.lower * (1 + _TOLERANCE):
            break
        if len(offsets) == 1:
            offsets = np.linspace(0, reach, 2 + math.ceil(2 * reach))
        else:
            peaks = _peaks(grid, risks, above=prior.lower * (1 + _TOLERANCE / 2))
            offsets = np.append(offsets, peaks)
        prior = _hardest(offsets)
    return prior


def _hardest(offsets: Floats) -> AtomicPrior:
    """The prior on the pairs ±offsets with the largest Bayes risk."""
    atoms = np.concatenate([-offsets, offsets])
    table = _masses(_nodes(offsets.max()) - atoms[:, None])
    weights = Squared().decider(atoms[:, None]).hardest(table, _TOLERANCE / 10)
    return AtomicPrior(atoms, np.tile(weights.reshape(2, -1).sum(axis=0), 2))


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
