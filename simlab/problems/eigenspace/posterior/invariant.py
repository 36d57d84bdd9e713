"""The Bayes rules for samples of rows and for a noisy matrix: which sampler, and at what cost."""

import math
from functools import cached_property, partial

import numpy as np

from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Method, Optimal, Route, Simulation
from simlab.problems.eigenspace import draws, plane
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.losses.subspace import Excess, HilbertSchmidt
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.observations.sample import StudentSample
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.posterior import one_spike, spikes
from simlab.problems.eigenspace.posterior.bracket import SWEEPS, Bracket, require_affordable
from simlab.problems.eigenspace.posterior.chains import Sampler
from simlab.problems.eigenspace.posterior.head import HeadSampler
from simlab.problems.eigenspace.posterior.rules import BestProjection, PosteriorMean, Rule, rule_for
from simlab.problems.eigenspace.posterior.samplers import DIAGONAL, MatrixSampler, dense_sampler
from simlab.problems.eigenspace.posterior.solver import Solver
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.priors.trace import Trace
from simlab.problems.eigenspace.rare import needed_tilt, with_rare_losses

MAX_PAIRED_P = 64
"""Up to this p, the dense draws of other estimators are shared, as that costs little."""

_QUICK_SECONDS = 6.0


class InvariantSolver(Solver):
    """The Bayes rules for samples of rows and for a noisy matrix."""

    valid = Valid(observations=draws.OBSERVATIONS, priors=(Haar, Trace))

    @property
    def model(self) -> Model:
        return self.loss.model

    @property
    def gives_optimum(self) -> bool:
        return isinstance(self.loss, HilbertSchmidt | Excess)

    def simulation(self, method: Method, route: Route | None) -> Simulation:
        rule, tuned = rule_for(self.loss, method.name), SWEEPS not in method.settings(SWEEPS)
        if tuned and not method.metrics and self._needs_no_chain:
            own = one_spike.route(self.model)
            if route is None or route.address == own.address:
                return self._without_chains(rule, route or own, method.name == "bayes")

        own, sampler = self._chains(rule, lumps=tuned, dense=bool(method.metrics))
        if route and route.address != own.address:
            own, sampler = self._chains(rule, lumps=False, dense=True)
        if route and route.address != own.address:
            raise Unsupported(f"it cannot run on the draws of the route {route.name}")
        other_loss = None if self.gives_optimum else self.loss
        bracket = Bracket(rule, sampler, other_loss, offered=self.offered)
        planned = bracket.simulation(method, route or own, self._usual_sweeps(sampler))
        require_digits(sampler, rule)
        return with_rare_losses(planned, self.loss)

    def _chains(self, rule: Rule, *, lumps: bool, dense: bool = False) -> tuple[Route, Sampler]:
        """The quickest sampler, with its draws.

        Parameters
        ----------
        lumps
            Whether it may lump directions together. That needs a pilot, which may refine them.
        dense
            Whether the estimate must be written out, or be found from the dense draws.
        """
        model = self.model
        # A spiked model's p can be too large even to list the weights.
        require_affordable(1e-7 * model.p, 512.0 * model.p)
        if not dense and self._is_reducible:
            lumps = lumps and isinstance(rule, PosteriorMean)
            if spikes.suits(model):
                kind = spikes.LumpedBulk if lumps and spikes.is_large(model) else spikes.BandSampler
                return spikes.route(model), kind(model, rule.weights)
            if lumps and (head := HeadSampler.plan(model, rule.weights)):
                return draws.dense_route(model, "head"), head
        return draws.dense_route(model, "posterior"), dense_sampler(model, rule.weights)

    def pca_on(self, route: Route) -> Simulation | None:
        if route.address == one_spike.route(self.model).address:
            # For one spike the best projection is PCA.
            return self.simulation(Method("bayes_projection"), route)
        if route.name not in ("head", spikes.route(self.model).name):
            return None
        rule = rule_for(self.loss, "bayes")
        return Bracket(rule, self._chains(rule, lumps=True)[1]).pca(route)

    @cached_property
    def is_quick(self) -> bool:
        model = self.model
        if model.p > 2 and needed_tilt(self.loss):
            return False  # The samples that carry the risk are rare, and their chains are slow.
        if self._needs_no_chain:
            return max(self._usual_reps, 128) * one_spike.seconds(model) < _QUICK_SECONDS
        if model.p > 10**5 or len(model.spectrum.counts) * draws.rank(model) > 10**6:
            return False  # Merely choosing a sampler would take long.
        _, sampler = self._chains(rule_for(self.loss, "bayes"), lumps=True)
        seconds = sampler.replicate_seconds(self._usual_sweeps(sampler))
        return max(self._usual_reps, sampler.least_reps) * seconds < _QUICK_SECONDS

    def exact(self) -> Optimal | None:
        """The minimax risk in two dimensions, for Gaussian data under the Haar prior."""
        model, levels = self.model, (np.array([0]), np.array([1]))
        if model.p != 2 or not self.gives_optimum or not self.loss.fits(DIAGONAL):
            return None
        if isinstance(self.loss, HilbertSchmidt):
            risk = float(plane.minimax_risks(model, *levels)[0])
            return Optimal(risk, risk, ("haar",))
        # PCA is the best projection here, and misses the gap times half its squared error.
        gap = model.spectrum.values[0] - model.spectrum.values[1]
        risk = float(gap * plane.pca_risks(model, *levels)[0] / 2)
        return Optimal(risk, risk, ("haar",), ("projection",))

    @cached_property
    def _is_reducible(self) -> bool:
        """Whether a cheaper route may replace the dense draws. It may not if a tilt is needed."""
        large = self.model.p > MAX_PAIRED_P and self.gives_optimum
        return large and self.loss.fits(DIAGONAL) and needed_tilt(self.loss) is None

    @property
    def _needs_no_chain(self) -> bool:
        return self._is_reducible and one_spike.suits(self.model)

    def _without_chains(self, rule: Rule, route: Route, optimal: bool) -> Simulation:
        model, projects = self.model, isinstance(rule, BestProjection)
        seconds, memory = one_spike.seconds(model), one_spike.memory(model)
        require_affordable(seconds, memory)
        miss = -np.diff(model.spectrum.values)[0] if isinstance(self.loss, Excess) else 2.0
        return Simulation(
            route,
            ("haar",),
            partial(one_spike.run_projection, model, miss, optimal)
            if projects
            else partial(one_spike.run, model),
            seconds,
            memory,
            ceiling=self.loss.ceiling,
            traits=("projection",) if projects else (),
            optimal=optimal,
            threads=True,
        )

    def _usual_sweeps(self, sampler: Sampler) -> int:
        """The rough chain length for a 1% error. Far larger eigenvalues slow the mixing."""
        free = free_rows(self.loss)
        return math.ceil(sampler.usual_sweeps * (min(self.model.n / free, 16) if free else 1) ** 2)

    @property
    def _usual_reps(self) -> float:
        """The rough number of replicates for a 1% error, from how much the sample's gap varies."""
        model, above, free = self.model, _last_boundary(self.model), free_rows(self.loss)
        information = float(model.information(np.array([above]), np.array([above + 1]))[0])
        variation = 4 / (20 + information) + (2 / free if free else 0)
        # Where the data cannot resolve the gap, many pairs share the risk and average out.
        variation /= 1 + 8 / max(information, 1e-9)
        pairs = float(model.spectrum.counts[above]) * float(model.spectrum.counts[above + 1])
        return 1e4 * variation / math.sqrt(pairs)


def free_rows(loss: Loss) -> int | None:
    """n minus the number of eigenvalues far above the target's last boundary.

    It is None for a symmetric matrix, and for a sample with too few rows to reach that boundary.
    """
    model, reach = loss.model, _last_boundary(loss.model) + 1
    counts, logs = model.spectrum.counts[:reach], model.spectrum.logs[:reach]
    if model.observation.symmetric or model.n < counts.sum():
        return None
    return model.n - int(counts[logs > logs[-1] + 1.51].sum())


def _last_boundary(model: Model) -> int:
    """The level just above the target's last boundary."""
    return int(np.flatnonzero(np.diff(model.in_target))[-1])


def require_digits(sampler: Sampler, rule: Rule) -> None:
    """Refuse, while planning, what double precision or memory cannot carry."""
    model, observation = sampler.model, sampler.model.observation
    draws.require_range(model)
    if isinstance(observation, StudentSample):
        draws.require_rows(model)
    spread = np.ptp(model.spectrum.values)
    if isinstance(observation, NoisyMatrix) and observation.sigma < 1e-13 * spread:
        raise Unsupported(
            f"sigma = {observation.sigma:g} is under 1e-13 of the eigenvalues' range, so double "
            "precision cannot start a chain at the truth; raise sigma"
        )
    if isinstance(sampler, MatrixSampler) and isinstance(rule, BestProjection):
        # A full matrix's eigenvectors are found to 1e-16, which must be far below their error.
        above = np.flatnonzero(np.diff(model.in_target))
        if model.information(above, above + 1).min() > 1e24:
            raise Unsupported(
                "the best projection errs by under 1e-12 radians here, which double precision "
                "cannot resolve with the trace prior or t rows; use Gaussian data under the Haar "
                "prior"
            )
