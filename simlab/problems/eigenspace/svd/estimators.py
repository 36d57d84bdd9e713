"""The estimators for `model=svd` alone. The core's `singular_values.py` serves denoising too."""

from dataclasses import replace
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Method
from simlab.problems.eigenspace.estimators.estimator import Estimator
from simlab.problems.eigenspace.estimators.singular_values import as_signal
from simlab.problems.eigenspace.estimators.users import UsersOwn
from simlab.problems.eigenspace.model.estimates import Estimates, Weighted
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.targets import INVERSE_SIGNAL, SIGNAL
from simlab.problems.eigenspace.sampling.data import Data
from simlab.problems.eigenspace.spectra import spike_limits
from simlab.problems.eigenspace.svd.losses import SignalError, rectangle_of
from simlab.problems.eigenspace.svd.observations import NoisyRectangle
from simlab.users.estimator import UserEstimator


class ObservedSignal(Estimator):
    """The observed matrix itself."""

    name = "pca"
    targets = (SIGNAL, INVERSE_SIGNAL)
    equivariant = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        model, clean = self.model, rectangle_of(loss)
        if isinstance(loss, SignalError) and model.observation.sufficient is clean:
            self.exact_risk, self.detail = clean.sigma**2 * model.p * clean.q, "exact"

    def check(self) -> None:
        if self.loss.target == INVERSE_SIGNAL:
            raise Unsupported(
                "the observed matrix is so often nearly singular that its inverse has an infinite "
                "risk; use bayes"
            )

    def estimate(self, data: Data) -> Estimates:
        return as_signal(data.rows(), data)

    def shrunk(self, tall: Floats, longer: int) -> Floats:
        return tall


class ShrunkSVD(Estimator):
    """The truncated SVD's projector, with each direction weighted by its estimated overlap.

    What a direction misses is spread evenly over the whole space.
    """

    name = "shrunk_svd"
    equivariant = True

    def check(self) -> None:
        if not isinstance(self.model.observation.clean, NoisyRectangle):
            raise Unsupported("it is for model=svd; use shrunk_pca")
        if self.model.depth > self.model.n:
            raise Unsupported("the target holds directions that the matrix lacks; use shrunk_pca")

    def estimate(self, data: Data) -> Estimates:
        model, rows = self.model, data.rows()
        vectors = data.leading(model.depth)[:, :, model.indices]
        observed = np.linalg.norm(rows @ vectors, axis=1) / rectangle_of(self.loss).sigma
        sides = model.p, rows.shape[1]
        missed = spike_limits.missed(spike_limits.strengths(observed, *sides), *sides)
        rest = missed.sum(axis=1) / model.p
        shortfalls = missed - rest[:, None]
        return Weighted(vectors, 1 - shortfalls, rest, shortfalls)


class UsersSignal(UsersOwn):
    """`f(X)` returns the (p, q) signal, or its inverse."""

    targets = (SIGNAL, INVERSE_SIGNAL)

    def adapter(self, method: Method, offered: dict[str, Any]) -> UserEstimator:
        model = self.model
        return UserEstimator(method, ("X",), offered | {"d": model.d}, [(model.p, model.n)])

    def check(self) -> None:
        if self.needs_matrix:
            raise Unsupported("the covariance says nothing of V; give it a parameter X instead")

    def as_output(self, estimates: Estimates) -> Floats:
        rows = estimates.matrices()
        return rows.mT if self.loss.target == SIGNAL else rows

    def estimate(self, data: Data) -> Estimates:
        outputs, extras = self.outputs(data)
        stacked = np.array(outputs)
        rows = stacked.mT if self.loss.target == SIGNAL else stacked
        return replace(as_signal(rows, data), extras=extras)
