"""Planning a regression simulation: its route and its cost."""

import math
from collections.abc import Callable, Sequence

from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Columns, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.hypotheses import MAX_POINTS, sample_route, worst_simulation
from simlab.problems.regression import draws
from simlab.problems.regression.estimators import Estimator, PosteriorMean
from simlab.problems.regression.families import Family
from simlab.problems.regression.model import Model

MAX_PAIRS = 4 * 10**9
"""The most pairs of a place and a point near it that one replicate may visit."""


def simulation(
    model: Model,
    estimator: Estimator,
    route: Route | None,
    truth: str,
    candidates: Callable[[], Sequence[Family | None]],
    ceiling: float = math.inf,
) -> Simulation:
    """The candidate None charges each place the largest bias of any Lipschitz function."""
    route = route or _best_route(model, estimator)
    nearest = route.name == "nearest"
    points = draws.nearest_count(model, estimator.radius) if nearest else model.n
    places = model.resolution**model.d
    local = estimator.radius < math.inf and not isinstance(estimator, PosteriorMean)
    pairs = places * model.n * min(model.share(estimator.radius), 1) if local else 0
    if pairs > MAX_PAIRS:
        raise Unsupported(
            f"a replicate would weigh {pairs:.3g} pairs of points, over the limit of "
            f"{MAX_PAIRS:.0e}; lower n, resolution or the bandwidth"
        )

    def run(family: Family | None, chunk: Chunk) -> Columns:
        if not nearest:
            return estimator(chunk, draws.full_sample(model, chunk), family).columns
        count = points
        while True:
            sample = draws.nearest_sample(model, chunk, count)
            outcome = estimator(chunk, sample, family)
            if sample.covers(outcome.reach):
                return outcome.columns
            count *= 2

    return worst_simulation(
        route,
        truth,
        candidates,
        run,
        lambda family: estimator.tuning + str(family or "the largest bias at each place"),
        points=points,
        seconds=4e-8 * model.d * points + 2e-7 * places + 2e-9 * pairs,
        memory=160.0 * route.largest_chunk * (points + places),
        ceiling=ceiling,
        optimal=isinstance(estimator, PosteriorMean),
    )


def _best_route(model: Model, estimator: Estimator) -> Route:
    law = ["regression", model.n, model.d, model.side]
    if model.loss == "pointwise" and estimator.radius < math.inf:
        usual = draws.nearest_count(model, model.bandwidth)
        route = sample_route("nearest", [*law, model.point], usual)
        if draws.nearest_count(model, estimator.radius) * route.largest_chunk <= MAX_POINTS:
            return route
    return sample_route("full", law, model.n)
