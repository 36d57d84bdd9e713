"""Competitors of PCA and users' own estimators, under the prior or at a chosen U."""

from simlab.montecarlo.protocol import Method, Route, Simulation
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods.estimator import Competitor, Estimator
from simlab.problems.eigenspace.methods.harness import plan_simulation
from simlab.problems.eigenspace.methods.placements import Placement, placement
from simlab.problems.eigenspace.methods.robust import SpatialSign, Tyler
from simlab.problems.eigenspace.methods.scalable import DivideAndConquer, Oja, Randomized
from simlab.problems.eigenspace.methods.shrinkage import ShrunkPCA
from simlab.problems.eigenspace.methods.sparse import DiagonalThresholding, SparsePCA
from simlab.problems.eigenspace.methods.users import UsersOwn
from simlab.problems.eigenspace.model import Model

__all__ = [
    "COMPETITORS",
    "NAMES",
    "Estimator",
    "Placement",
    "placement",
    "plan_simulation",
    "simulation",
]

COMPETITORS: dict[str, type[Competitor]] = {
    "shrunk_pca": ShrunkPCA,
    "randomized": Randomized,
    "sparse_pca": SparsePCA,
    "diagonal_thresholding": DiagonalThresholding,
    "oja": Oja,
    "divide_and_conquer": DivideAndConquer,
    "tyler": Tyler,
    "spatial_sign": SpatialSign,
}
NAMES = tuple(COMPETITORS)


def simulation(
    model: Model,
    loss: Loss,
    method: Method,
    route: Route | None = None,
    at: Placement | None = None,
) -> Simulation:
    """Plan the simulation of users' code, or of one of `NAMES`."""
    estimator: Estimator
    if method.code is not None:
        estimator = UsersOwn(model, method)
    else:
        competitor = COMPETITORS[method.name]
        estimator = competitor(model, method.settings(*competitor.parameters))
    return plan_simulation(estimator, loss, route, at)
