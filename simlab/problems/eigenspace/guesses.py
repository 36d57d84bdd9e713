"""Estimators that ignore the data: the floor that any use of the data should beat."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.groups import TracePrior
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods import Estimator
from simlab.problems.eigenspace.model import Model


class Guess(Estimator):
    """A fixed matrix. In the true frame it is turned by Uᵀ."""

    equivariant = False

    def __init__(self, model: Model) -> None:
        self.model = model
        self.seconds = 5e-6 + 3e-8 * model.p**2 + 2e-10 * model.p**3

    def check(self) -> None:
        """A guess can always be made."""


class Constant(Guess):
    """P(Id), the projector on the target's coordinate axes."""

    traits = ("projection",)

    def columns(self, chunk: Chunk, loss: Loss, frames: Floats | None) -> Columns:
        assert frames is not None
        return {"loss": loss.of_basis(frames[:, self.model.indices].mT, chunk, frames)}


class PriorMean(Guess):
    """E P(U) = A·P(Id) + (1 − A)(d/p)·Id, where A is the prior's prefactor: 0 under Haar."""

    def columns(self, chunk: Chunk, loss: Loss, frames: Floats | None) -> Columns:
        assert frames is not None
        model = self.model
        prefactor = TracePrior(model.p, model.h).prefactor if model.h else 0.0
        weights = np.full((chunk.size, model.p), (1 - prefactor) * model.d / model.p)
        weights[:, model.indices] += prefactor
        return {"loss": loss.of_weights(frames.mT, weights, chunk, frames)}


GUESSES: dict[str, type[Guess]] = {"constant": Constant, "prior_mean": PriorMean}
