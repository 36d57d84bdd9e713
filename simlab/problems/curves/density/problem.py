"""Estimate a Hölder density on [−1, 1], at the point 1/2 or in L², under squared loss."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.protocol import Bound, Columns, Method, Optimal, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.density import draws, estimators, kde
from simlab.problems.curves.density.bounds import BOUNDS, Flip, build
from simlab.problems.curves.density.model import BumpFamily, DensityModel
from simlab.problems.curves.hypotheses import CurveProblem, best_route, worst_simulation
from simlab.problems.fits import Fit, Scorer, built_in_name
from simlab.users.estimator import UserEstimator

MAX_BUMPS = 20_000
"""The most bumps of a simulated family."""
MAX_OVERLAPS = 10**6
"""The most overlaps of a window and a bump in the kernel estimator's risk, times the order²."""

N = Setting.integer("n", 1000, "The number of observations.", maximum=1e15)
SMOOTHNESS = Setting.number("smoothness", 1, "The Hölder exponent β.", minimum=0.1, maximum=6)
HOLDER = Setting.number("holder", 1, "The Hölder constant L.", minimum=1e-3, maximum=1e9)
LOSS = Setting.choice(
    "loss", "pointwise", "The squared error at the point 1/2, or its integral.", options=BOUNDS
)
_BEST = "the best for each bound"
WIDTH = Setting.number(
    "width", None, "The bump's width.", unset=_BEST, minimum=1e-15, maximum=1, when="loss=pointwise"
)
BUMPS = Setting.integer(
    "bumps", None, "The number of bumps.", unset=_BEST, maximum=1e15, when="loss=l2"
)
WEIGHT = Setting.number(
    "weight",
    None,
    "The probability of a positive sign in `chapman_robbins`. The other bounds have 1/2.",
    unset="the best",
    minimum=0.001,
    maximum=0.999,
)
AT = Setting.choice(
    "at",
    None,
    "The densities that a risk is taken at. A bound's name draws its hypotheses.",
    unset="`two_point` or `hypercube`; `chapman_robbins` if `weight` is set",
    options=dict.fromkeys(["worst", *BOUNDS["pointwise"], *BOUNDS["l2"]]),
)

Estimator = Callable[[BumpFamily, Chunk, draws.DensitySample, Floats], Fit]


class Density(CurveProblem[BumpFamily]):
    """Estimate a Hölder density on an interval."""

    reference = "kde"
    declared = (N, SMOOTHNESS, HOLDER, LOSS, WIDTH, BUMPS, WEIGHT, AT)

    def __init__(self, settings: Settings) -> None:
        loss, self.weight = settings[LOSS], settings.optional(WEIGHT)
        self.model = DensityModel(settings[N], settings[SMOOTHNESS], settings[HOLDER], loss)
        width = settings.optional(WIDTH) if loss == "pointwise" else None
        bumps = settings.optional(BUMPS) if loss == "l2" else None
        arguments = self.model, 1 / bumps if bumps else width, self.weight
        self.builders = {name: partial(build, name, *arguments) for name in BOUNDS[loss]}
        usual = "chapman_robbins" if self.weight else BOUNDS[loss][-1]
        self.read_at(settings, AT, usual, loss)
        pinned = {"width": width, "bumps": bumps, "weight": self.weight, "at": self.at}
        self.parameters = {**vars(self.model), **pinned}

    def bounds(self) -> list[Bound]:
        bounds, drawn = super().bounds(), self.drawn
        if drawn is None or drawn.weight != 0.5:
            return bounds
        # Each inequality is judged as it is for the drawn hypotheses. Equal weights have the
        # largest Bayes risk, so that of Chapman and Robbins holds for them too.
        for at, bound in enumerate(bounds):
            with contextlib.suppress(Inapplicable):
                judged, _ = build(bound.name, self.model, drawn.width, self.weight)
                bounds[at] = replace(bound, covers=("hypotheses",), judged=judged)
        return bounds

    def optimal(self) -> Optimal | None:
        if (family := self.drawn) is None:
            return None
        risk = float(Flip.of(family).bayes_risk(family.weight))
        return Optimal(risk, risk, ("hypotheses",), built_from=("two_point", "hypercube"))

    def hard_families(self) -> list[BumpFamily]:
        _, usual = self.built("chapman_robbins")
        ratios = (0.5, 0.7, 1.4, 2, 3)
        return [BumpFamily.of(self.model, min(ratio * usual.width, 1), 0.5) for ratio in ratios]

    def default_estimators(self) -> Sequence[str]:
        return ("kde", "bayes") if self.drawn and not self._is_too_easy(self.drawn) else ("kde",)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        model, scorer = self.model, Scorer(method.metrics, self.parameters)
        estimator, bandwidth, reach = self._estimator(method)
        if (bumps := max(family.bumps for family in self.families)) > MAX_BUMPS:
            raise Unsupported(f"the family has {bumps} bumps, over the limit of {MAX_BUMPS}")
        counts = None
        if model.loss == "pointwise" and reach < math.inf:
            counts = [draws.nearest_count(model.n, r) for r in (kde.usual_bandwidth(model), reach)]
        route = route or best_route(["density", model.n], model.n, counts)
        nearest = counts and route.name == "nearest"

        def run(family: BumpFamily, chunk: Chunk) -> Columns:
            sample = draws.sample(family, chunk, reach if nearest else None)
            nodes, weights = draws.places(family, bandwidth)
            fit = estimator(family, chunk, sample, nodes)
            truths = family.density(sample.signs, nodes)
            loss = np.sum(weights * (fit.values - truths) ** 2, axis=1)
            rule = {"points": [nodes] * chunk.size, "weights": [weights] * chunk.size}
            return scorer.columns(chunk, fit, truths, loss, **rule)

        points = counts[1] if counts and nearest else model.n
        places = len(draws.places(self.families[0], bandwidth)[0])
        searched = self.at == "worst"
        tuning = f"bandwidth={bandwidth:.4g}; " if bandwidth < math.inf else ""
        return worst_simulation(
            route,
            "searched" if searched else "hypotheses",
            lambda: self.families,
            run,
            lambda family: tuning + str(family),
            points=points,
            seconds=(8 * points + 3 * places) * costs.ENTRY,
            memory=costs.array_bytes(route.largest_chunk, 13 * points + 5 * places),
            ceiling=math.inf if searched else 2 * self.families[0].spread ** 2,
        )

    def _estimator(self, method: Method) -> tuple[Estimator, float, float]:
        """The estimator, its bandwidth if it has one, and how far from the point it looks."""
        if not built_in_name(method, ("kde", "bayes")):
            offered = {"smoothness": self.model.smoothness, "holder": self.model.holder}
            user = UserEstimator(method, ("X", "points"), offered, fit=estimators.fit_and_score)
            return partial(estimators.users, user), math.inf, math.inf
        if method.name == "kde":
            usual = kde.usual_bandwidth(self.model)
            settings = method.settings("bandwidth")
            bandwidth = settings.number("bandwidth", usual, positive=True, maximum=100)
            self._require_overlaps(bandwidth)
            return partial(estimators.kernel, bandwidth), bandwidth, bandwidth
        method.settings()
        if self._is_too_easy(prior := self.prior()):
            raise Unsupported(
                "it gets a sign wrong too rarely to be simulated; its exact risk is the optimal one"
            )
        return estimators.posterior_mean, math.inf, prior.width / 2

    def _is_too_easy(self, family: BumpFamily) -> bool:
        """Whether the Bayes risk comes from draws so rare that a simulation would miss them."""
        flip = Flip.of(family)
        blind = flip.separation * family.weight * (1 - family.weight)
        return bool(flip.bayes_risk(family.weight) < 0.02 * blind)

    def _require_overlaps(self, bandwidth: float) -> None:
        bumps = max(family.bumps for family in self.families)
        overlaps = max(bumps, 10 / bandwidth) * (2 * min(bandwidth, 0.5) * bumps + 2)
        if self.model.loss == "l2" and overlaps > (most := MAX_OVERLAPS / self.model.order**2):
            raise Unsupported(
                f"bandwidth={bandwidth:g} with {bumps} bumps needs {overlaps:.3g} integrals, over "
                f"the limit of {most:.3g}; bring the bandwidth nearer to 1/bumps"
            )
