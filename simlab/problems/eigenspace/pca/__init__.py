"""The estimator `pca`, simulated by the quickest route that leaves its risk unchanged."""

from simlab.montecarlo.protocol import Columns, Method, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.hilbert import Truncation
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods import Placement
from simlab.problems.eigenspace.model import Model


def simulation(
    model: Model,
    loss: Loss,
    method: Method,
    route: Route | None,
    at: Placement | None,
    truncation: Truncation | None,
) -> Simulation:
    method.settings()

    def run(chunk: Chunk) -> Columns:
        basis = draws.decomposition(model, chunk).vectors[:, :, model.indices]
        return {"loss": loss.of_basis(basis, chunk)}

    return Simulation(
        route=route or draws.dense_route(model, "dense"),
        truths=loss.equivariant_truths,
        run=run,
        memory=draws.dense_memory(model),
        ceiling=loss.ceiling,
        traits=("projection",),
    )
