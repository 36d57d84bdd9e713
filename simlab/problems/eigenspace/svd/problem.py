"""The problem `model=svd`."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from simlab.base import costs
from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Columns, Method, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.estimators.singular_values import SingularValueMethod
from simlab.problems.eigenspace.model.losses.matrix import squared_norms
from simlab.problems.eigenspace.model.targets import INVERSE_SIGNAL, SIGNAL
from simlab.problems.eigenspace.optimal import solver
from simlab.problems.eigenspace.problem import Eigenspace
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.svd import reduction
from simlab.problems.eigenspace.svd.estimators import ObservedSignal
from simlab.problems.eigenspace.svd.losses import SignalError, rectangle_of
from simlab.problems.eigenspace.svd.observations import NoisyRectangle

# Smaller matrices are quick to draw whole, and users' estimators then see the same draws.
_LEAST_ENTRIES = 2**16
# Past this p·q·r, a fit by soft_impute takes seconds.
_MOST_DEFAULT_WORK = 2 * 10**7


class SVD(Eigenspace):
    """A left singular subspace of a p×q matrix that is seen with Gaussian noise, or the matrix."""

    observation = NoisyRectangle
    whole_targets: ClassVar = {"matrix": SIGNAL, "inverse": INVERSE_SIGNAL}

    def default_estimators(self) -> Sequence[str]:
        """Zeros in place of missing entries would make `pca` a weak baseline for the signal."""
        model, usual = self.model, super().default_estimators()
        is_quick = model.p * model.n * model.d <= _MOST_DEFAULT_WORK
        completes = self.loss.target == SIGNAL and model.observation.has_gaps and is_quick
        return (*usual, "soft_impute") if completes else usual

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        model, loss = self.model, self.loss
        is_large = loss.target == SIGNAL and model.p * model.n >= _LEAST_ENTRIES
        is_plain = not (method.code or method.metrics or method.name in solver.NAMES)
        if is_large and is_plain and loss.is_symmetric and isinstance(loss, SignalError):
            own = _short_route(self)
            if route is None or route.address == own.address:
                return self._on_short_side(method, route or own)
        return super().simulation(method, route)

    def _on_short_side(self, method: Method, route: Route) -> Simulation:
        """A built-in estimator of the signal, at a cost that ignores the matrix's longer side.

        The estimator is equivariant on both sides, so it has the same loss on the smaller matrix
        from `reduction.reduced`.
        """
        model, sigma = self._sufficient.model, rectangle_of(self.loss).sigma
        estimator = choices.estimator_for(method, self.loss, self.known)
        if not isinstance(estimator, ObservedSignal | SingularValueMethod):
            raise Unsupported("it cannot run on the reduced matrix")
        estimator.check()
        shorter, longer = sorted([model.p, model.n])

        def run(chunk: Chunk) -> Columns:
            wide = chunk.shared("X", lambda: reduction.reduced(model, chunk, shorter, longer))
            errors = estimator.shrunk(sigma * wide.mT, longer)
            signal = sigma * reduction.strengths(model)
            errors[:, range(len(signal)), range(len(signal))] -= signal
            exact = estimator.exact_risk
            known = {} if exact is None else {"estimate": np.full(chunk.size, exact)}
            return {"loss": squared_norms(errors)} | known

        return Simulation(
            route,
            (*([self.at.name] if self.at else []), *self.loss.equivariant_truths),
            run,
            seconds=costs.eigenvalues(shorter) + costs.product(shorter, shorter, shorter),
            memory=costs.array_bytes(route.largest_chunk, shorter, shorter, copies=16),
            ceiling=self.loss.ceiling,
            min_reps=estimator.min_reps,
            threads=True,
        )


def _short_route(problem: SVD) -> Route:
    largest = min(max(2**19 // draws.rank(problem.model) ** 2, 1), 4096)
    return Route("reduced", ["short side", *draws.law(problem.model)], min(16, largest), largest)
