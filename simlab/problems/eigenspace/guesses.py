"""Estimators that ignore the data: the floor that any use of the data should beat."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.groups import TracePrior
from simlab.montecarlo.protocol import Columns, Method, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods import Placement
from simlab.problems.eigenspace.model import Model

NAMES = ("constant", "prior_mean")


def simulation(
    model: Model, loss: Loss, method: Method, route: Route | None, at: Placement | None
) -> Simulation:
    """`constant` is P(Id). `prior_mean` is E P(U) = A·P(Id) + (1 − A)(d/p)·Id."""
    method.settings()
    constant = method.name == "constant"

    def run(chunk: Chunk) -> Columns:
        frames = at.frames(model, chunk) if at else draws.rotations(model, chunk)
        if constant:
            return {"loss": loss.of_basis(frames[:, model.indices].mT, chunk, frames)}
        weights = np.broadcast_to(_mean_weights(model), (chunk.size, model.p))
        return {"loss": loss.of_weights(frames.mT, weights, chunk, frames)}

    return Simulation(
        route=route or draws.dense_route(model, "prior"),
        truths=(at.name if at else model.prior,),
        run=run,
        seconds=5e-6 + 3e-8 * model.p**2 + 2e-10 * model.p**3,
        memory=draws.dense_memory(model),
        ceiling=loss.ceiling,
        traits=("projection",) if constant else (),
    )


def _mean_weights(model: Model) -> Floats:
    prefactor = TracePrior(model.p, model.h).prefactor if model.h else 0.0
    weights = np.full(model.p, (1 - prefactor) * model.d / model.p)
    weights[model.indices] += prefactor
    return weights
