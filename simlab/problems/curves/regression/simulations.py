"""A regression simulation: its replicates, its route and its cost."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from simlab.base import costs
from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Columns, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.hypotheses import best_route, worst_simulation
from simlab.problems.curves.regression import draws
from simlab.problems.curves.regression.estimators import (
    ConePosterior,
    Replicates,
    Smoother,
    UsersRegression,
    losses,
)
from simlab.problems.curves.regression.families import Family
from simlab.problems.curves.regression.model import RegressionModel
from simlab.problems.curves.regression.pinsker import Pinsker
from simlab.problems.fits import Scorer

Estimator = Smoother | Pinsker | ConePosterior | UsersRegression

MAX_PAIRS = 4 * 10**9
"""The most pairs of a place and a point near it that one replicate may visit."""


def simulation(
    model: RegressionModel,
    estimator: Estimator,
    scorer: Scorer,
    route: Route | None,
    truth: str,
    candidates: Callable[[], Sequence[Family | None]],
    ceiling: float = math.inf,
) -> Simulation:
    """The candidate None charges each place the largest bias of any Lipschitz function."""
    law, counts = ["regression", model.n, model.d, model.side, model.point], None
    if model.loss == "pointwise" and estimator.radius < math.inf:
        counts = [draws.nearest_count(model, each) for each in (model.bandwidth, estimator.radius)]
    route = route or best_route(law, model.n, counts)
    nearest = route.name == "nearest"
    points = draws.nearest_count(model, estimator.radius) if nearest else model.n
    places = model.resolution**model.d
    local = isinstance(estimator, Smoother)
    pairs = places * model.n * min(model.share(estimator.radius), 1) if local else 0
    if pairs > MAX_PAIRS:
        raise Unsupported(
            f"a replicate would weigh {pairs:.3g} pairs of points, over the limit of "
            f"{MAX_PAIRS:.0e}; lower n, resolution or the bandwidth"
        )

    # A kernel's estimate is smooth enough for the grid. Any other may peak between its places.
    rough = not isinstance(estimator, Smoother) or estimator.neighbours

    def run(family: Family | None, chunk: Chunk, count: int = points) -> Columns:
        sample = (
            draws.nearest_sample(model, chunk, count)
            if nearest
            else draws.full_sample(model, chunk)
        )
        drawn = Replicates(chunk, sample, family, draws.places(model, chunk, sample, family))
        fit = estimator(drawn)
        if np.any(fit.reach > sample.complete):
            return run(family, chunk, 2 * count)
        errors = fit.values - drawn.truths
        loss = losses(model, errors)
        if model.refined and rough:
            closer = replace(drawn, places=draws.near_peaks(model, drawn.places, errors))
            peaks = losses(model, estimator(closer).values - closer.truths)
            fit, loss = fit._replace(risk=None), np.maximum(loss, peaks)
        return scorer.columns(chunk, fit, drawn.truths, loss, points=drawn.places)

    return worst_simulation(
        route,
        truth,
        candidates,
        run,
        lambda family: estimator.tuning + str(family or "the largest bias at each place"),
        points=points,
        seconds=4 * model.d * points * costs.ENTRY
        + 2 * places * costs.LOOKUP
        + 2 * pairs * costs.STEP,
        users_code=isinstance(estimator, UsersRegression),
        memory=costs.array_bytes(route.largest_chunk, points + places, copies=20),
        ceiling=ceiling,
        optimal=scorer.optimal,
    )
