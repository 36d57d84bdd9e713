"""The Bayes rule for UΛUᵀ or its inverse: the posterior mean, from the subspaces' own chains."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from simlab.base.arrays import Integers
from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Method, Optimal, Route, Simulation
from simlab.problems.eigenspace import draws, plane
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.losses.matrix import MatrixError
from simlab.problems.eigenspace.losses.subspace import HilbertSchmidt
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.posterior.bracket import Bracket, require_affordable
from simlab.problems.eigenspace.posterior.chains import Sampler
from simlab.problems.eigenspace.posterior.invariant import require_digits
from simlab.problems.eigenspace.posterior.rules import PosteriorMean, Rule
from simlab.problems.eigenspace.posterior.samplers import DIAGONAL, ColumnSampler, dense_sampler
from simlab.problems.eigenspace.posterior.solver import Solver
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.priors.trace import Trace
from simlab.problems.eigenspace.rare import needed_tilt, with_rare_losses
from simlab.problems.eigenspace.targets import INVERSE, MATRIX

_QUICK_SECONDS = 6.0


@dataclass(frozen=True, eq=False)
class EveryPairSampler(ColumnSampler):
    """Rotates every pair of eigenvectors, each as often as it adds noise to the chain's mean."""

    usual_sweeps = 8

    def seconds(self, sweeps: int) -> float:
        p = self.model.p
        return p * p / 2 * (1 + sweeps / 3) * (6e-8 + 6e-10 * p)

    def schedule(self, sweeps: int) -> Integers:
        return _schedule(self, sweeps)


@lru_cache(maxsize=8)
def _schedule(sampler: Sampler, sweeps: int) -> Integers:
    """Rows (i, j, period): how often to rotate each pair, by increasing period.

    A pair's noise is about its gap in the target times the variance of its angle. Visits are
    proportional to the square root of that, since a rarely rotated pair slows the others' mixing.
    """
    counts, weights = sampler.model.spectrum.counts, sampler.weights
    level = np.repeat(np.arange(len(counts)), counts)
    first, second = np.nonzero(level[:, None] < level)
    information = sampler.model.information(level[first], level[second])
    noise = np.abs(weights[first] - weights[second]) / (4 + information.clip(max=1e100))
    rates = np.log2(noise.clip(1e-300)) / 2
    # Adding 1e-6 makes every CPU round the same way when rates differ by a whole number.
    doublings = np.floor(rates.max() - rates + 1e-6).clip(max=(sweeps - 1).bit_length()).astype(int)
    order = np.argsort(doublings, kind="stable")
    return np.column_stack([first[order], second[order], 2 ** doublings[order]])


class MatrixSolver(Solver):
    """For samples of rows and for a noisy matrix."""

    valid = Valid(observations=draws.OBSERVATIONS, priors=(Haar, Trace), targets=(MATRIX, INVERSE))

    @property
    def gives_optimum(self) -> bool:
        return isinstance(self.loss, MatrixError)

    def simulation(self, method: Method, route: Route | None) -> Simulation:
        require_mean(method)
        dense = draws.dense_route(self.loss.model, "posterior")
        if route and route.address != dense.address:
            raise Unsupported(f"it cannot run on the draws of the route {route.name}")
        other_loss = None if self.gives_optimum else self.loss
        bracket = Bracket(*rule_and_sampler(self.loss), other_loss, offered=self.offered)
        return with_rare_losses(bracket.simulation(method, route or dense), self._swapped)

    @cached_property
    def is_quick(self) -> bool:
        model = self.loss.model
        if model.p > 1000 or (model.p > 2 and needed_tilt(self._swapped)):
            return False
        sampler = _sampler(self.loss)
        reps = 128 + (0 if model.observation.symmetric else 20_000 / model.n)
        return reps * sampler.replicate_seconds(sampler.usual_sweeps) < _QUICK_SECONDS

    def exact(self) -> Optimal | None:
        """In two dimensions the target is a multiple of a projector, plus a known matrix."""
        loss, model = self.loss, self.loss.model
        if model.p != 2 or not isinstance(loss, MatrixError):
            return None
        if not loss.fits(replace(DIAGONAL, targets=self.valid.targets)):
            return None
        projector = plane.minimax_risks(model, np.array([0]), np.array([1]))[0]
        risk = float(np.ptp(loss.levels) ** 2 * projector)
        return Optimal(risk, risk, ("haar",), built_from=("matched", "paths"))

    @cached_property
    def _swapped(self) -> Loss:
        """A loss whose rare swaps of eigenvectors, if it has any, are those that cost most here."""
        model = self.loss.model
        if self.loss.target == INVERSE or model.observation.symmetric:
            return self.loss
        # For UΛUᵀ that is the first steep drop. `Tilt` finds whether it is steep enough.
        spectrum = model.spectrum
        last = min(int(np.sum(spectrum.logs > spectrum.logs[0] - 1.51)), len(spectrum.logs) - 1)
        return HilbertSchmidt(replace(model, indices=np.arange(spectrum.counts[:last].sum())))


def rule_and_sampler(loss: Loss) -> tuple[Rule, Sampler]:
    """The rule and sampler of `bayes`. Raises `Unsupported` if too slow or too imprecise."""
    # This comes first because a spiked model's p can be too large to list the weights.
    require_affordable(1.2e-10 * loss.model.p**3, 0)
    rule, sampler = PosteriorMean(loss), _sampler(loss)
    require_digits(sampler, rule)
    return rule, sampler


def require_mean(method: Method) -> None:
    """Refuse `bayes_projection`."""
    if method.name != "bayes":
        raise Unsupported("the target is not a projection; use bayes")


def _sampler(loss: Loss) -> Sampler:
    sampler = dense_sampler(loss.model, loss.diagonal)
    is_sparing = isinstance(sampler, ColumnSampler)
    return EveryPairSampler(loss.model, sampler.weights) if is_sparing else sampler
