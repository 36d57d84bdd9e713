"""The Bayes rules for samples of rows and for a noisy matrix: which sampler, and at what cost."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Columns, Method, Optimal, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model import plane
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.losses.matrix import MatrixError
from simlab.problems.eigenspace.model.losses.subspace import HilbertSchmidt
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.model.priors.trace import Trace
from simlab.problems.eigenspace.model.targets import INVERSE, MATRIX
from simlab.problems.eigenspace.optimal.chains import Chains, Sampler
from simlab.problems.eigenspace.optimal.rules import BestProjection, PosteriorMean, Rule
from simlab.problems.eigenspace.optimal.samplers import spikes
from simlab.problems.eigenspace.optimal.samplers.head import HeadSampler
from simlab.problems.eigenspace.optimal.samplers.rotations import dense_sampler, is_diagonal
from simlab.problems.eigenspace.optimal.solver import SWEEPS, Solver
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.rare import needed_tilt

MAX_PAIRED_P = 64
"""Up to this p, the dense draws of other estimators are shared, as that costs little."""
# An eigenvalue is far above another if the log of their ratio exceeds this.
_FAR = 1.51
_PLANE = np.array([0]), np.array([1])


class DenseSolver(Solver):
    """What the solvers on the dense draws share."""

    def chains(self, rule: Rule) -> Chains:
        return dense_sampler(self.model, rule.weights, every_pair=self.loss.target != SUBSPACE)

    def require_digits(self, rule: Rule) -> None:
        model, observation = self.model, self.model.observation
        draws.require_range(model)
        if observation.has_t_rows:
            draws.require_rows(model)
        spread, sigma = np.ptp(model.spectrum.values), observation.matrix_noise
        if sigma and sigma < 1e-13 * spread:
            raise Unsupported(
                f"sigma = {sigma:g} is under 1e-13 of the eigenvalues' range, so "
                "double precision cannot start a chain at the truth; raise sigma"
            )
        if isinstance(rule, BestProjection) and not is_diagonal(model):
            # A full matrix's eigenvectors are found to 1e-16, which must be far below their error.
            above = np.flatnonzero(np.diff(model.in_target))
            if model.information(above, above + 1).min() > 1e24:
                raise Unsupported(
                    "the best projection errs by under 1e-12 radians here, which double precision "
                    "cannot resolve with the trace prior or t rows; use Gaussian data under the "
                    "Haar prior"
                )

    def exact(self) -> Optimal | None:
        """The minimax risk in two dimensions, for Gaussian data under the Haar prior."""
        model, loss = self.model, self.loss
        if model.p != 2 or not self.gives_optimum or not is_diagonal(model):
            return None
        if isinstance(loss, HilbertSchmidt | MatrixError):
            # The target is a multiple of a projector, plus a known matrix.
            risk = float(np.ptp(loss.diagonal) ** 2 * plane.minimax_risks(model, *_PLANE)[0])
            shared = () if loss.target == SUBSPACE else ("matched", "paths")
            return Optimal(risk, risk, ("haar",), built_from=shared)
        # PCA is the best projection here, and misses the gap times half its squared error.
        risk = float(np.ptp(model.spectrum.values) * plane.pca_risks(model, *_PLANE)[0] / 2)
        return Optimal(risk, risk, ("haar",), ("projection",))


class SubspaceSolver(DenseSolver):
    """For a subspace. In many dimensions, it has samplers that avoid the dense draws."""

    valid = Valid(observations=draws.OBSERVATIONS, priors=(Haar, Trace))

    def samplers(self, rule: Rule, method: Method) -> Iterator[Sampler]:
        model = self.model
        # Metrics need the estimate written out. Lumping needs a pilot, which may refine the lumps.
        if self._is_reducible and not method.metrics:
            lumps = isinstance(rule, PosteriorMean) and SWEEPS not in method.settings(SWEEPS)
            if spikes.suits(model):
                kind = spikes.LumpedBulk if lumps and spikes.is_large(model) else spikes.BandSampler
                yield kind(model, rule.weights)
            elif lumps and (head := HeadSampler.plan(model, rule.weights)):
                yield head
        yield self.chains(rule)

    def pca_on(self, route: Route) -> Simulation | None:
        if route.name not in (HeadSampler.route_name, spikes.route(self.model).name):
            return None
        rule = self.rule()
        sampler = next(self.samplers(rule, Method("bayes")))

        def run(chunk: Chunk) -> Columns:
            truths = sampler.true_offsets(chunk)
            return {"loss": rule.risk(rule.decide(0 * truths), truths)}

        cost = sampler.setup_seconds, sampler.memory, self.loss.ceiling
        return Simulation(route, ("haar",), run, *cost, traits=("projection",), threads=True)

    def usual_sweeps(self, sampler: Sampler) -> int:
        """Far larger eigenvalues slow the mixing."""
        free = free_rows(self.model)
        return math.ceil(sampler.usual_sweeps * (min(self.model.n / free, 16) if free else 1) ** 2)

    @property
    def usual_reps(self) -> float:
        """This follows from how much the sample's gap varies."""
        model, above, free = self.model, _last_boundary(self.model), free_rows(self.model)
        information = float(model.information(np.array([above]), np.array([above + 1]))[0])
        variation = 4 / (20 + information) + (2 / free if free else 0)
        # Where the data cannot resolve the gap, many pairs share the risk and average out.
        variation /= 1 + 8 / max(information, 1e-9)
        pairs = float(model.spectrum.counts[above]) * float(model.spectrum.counts[above + 1])
        return 1e4 * variation / math.sqrt(pairs)

    @cached_property
    def _is_reducible(self) -> bool:
        """Whether a cheaper route may replace the dense draws. It may not if a tilt is needed."""
        large = self.model.p > MAX_PAIRED_P and self.gives_optimum
        return large and is_diagonal(self.model) and needed_tilt(self.loss) is None


class MatrixSolver(DenseSolver):
    """For UΛUᵀ or its inverse."""

    valid = replace(SubspaceSolver.valid, targets=(MATRIX, INVERSE))

    @property
    def usual_reps(self) -> float:
        return 128 + (0 if self.model.observation.symmetric else 20_000 / self.model.n)

    @cached_property
    def tilted_loss(self) -> Loss:
        model, spectrum = self.model, self.model.spectrum
        if self.loss.target == INVERSE or model.observation.symmetric:
            return self.loss
        # For UΛUᵀ, swaps across the first steep drop cost most. `Tilt` finds if it is steep enough.
        last = min(int(np.sum(spectrum.logs > spectrum.logs[0] - _FAR)), len(spectrum.logs) - 1)
        return HilbertSchmidt(replace(model, indices=np.arange(spectrum.counts[:last].sum())))


def free_rows(model: EigenspaceModel) -> int | None:
    """n minus the number of eigenvalues far above the target's last boundary.

    It is None for a symmetric matrix, and for a sample with too few rows to reach that boundary.
    """
    reach = _last_boundary(model) + 1
    counts, logs = model.spectrum.counts[:reach], model.spectrum.logs[:reach]
    if model.observation.symmetric or model.n < counts.sum():
        return None
    return model.n - int(counts[logs > logs[-1] + _FAR].sum())


def _last_boundary(model: EigenspaceModel) -> int:
    """The level just above the target's last boundary."""
    return int(np.flatnonzero(np.diff(model.in_target))[-1])
