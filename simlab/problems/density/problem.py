"""Estimate a Hölder density on [−1, 1], at the point 1/2 or in L², under squared loss."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from simlab.base.errors import Unsupported, unknown
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Bound, Columns, Method, Optimal, Problem, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.density import draws, kde
from simlab.problems.density.bounds import BUILDERS, Flip, Pinned
from simlab.problems.density.estimators import KernelDensity, UsersDensity, posterior_mean
from simlab.problems.density.model import Family, Model
from simlab.problems.hypotheses import (
    MAX_POINTS,
    Constructions,
    read_at,
    sample_route,
    worst_simulation,
)

MAX_BUMPS = 20_000
"""The most bumps of a simulated family."""
MAX_OVERLAPS = 10**6
"""The most overlaps of a window and a bump in the kernel estimator's risk, times the order²."""

Estimator = Callable[[Family, Chunk, draws.Sample], Columns]


class Density(Problem):
    reference = "kde"

    def __init__(self, settings: Settings) -> None:
        n = settings.integer("n", 1000, maximum=1e15)
        smoothness = settings.number("smoothness", 1, minimum=0.1, maximum=6)
        holder = settings.number("holder", 1, minimum=1e-3, maximum=1e9)
        loss = settings.choice("loss", BUILDERS, "pointwise")
        self.model = Model(n, smoothness, holder, loss)
        width = bumps = weight = None
        if loss == "pointwise" and "width" in settings:
            width = settings.number("width", minimum=1e-15, maximum=1)
        if loss == "l2" and "bumps" in settings:
            bumps = settings.integer("bumps", maximum=1e15)
        if "weight" in settings:
            weight = settings.number("weight", minimum=0.001, maximum=0.999)
        self.pinned = Pinned(1 / bumps if bumps else width, weight)
        hardest = "two_point" if loss == "pointwise" else "hypercube"
        usual = hardest if weight is None else "chapman_robbins"
        self.at = read_at(settings, BUILDERS, loss, ("worst",), usual)
        self.parameters = {
            "n": n,
            "smoothness": smoothness,
            "holder": holder,
            "loss": loss,
            "width": width,
            "bumps": bumps,
            "weight": weight,
            "at": self.at,
        }

    def bounds(self) -> list[Bound]:
        bounds = self._constructions.bounds(self.at)
        drawn = self._drawn
        if drawn is None or drawn.weight != 0.5:
            return bounds
        # Each inequality is judged as it is for the drawn hypotheses. Equal weights have the
        # largest Bayes risk, so that of Chapman and Robbins holds for them too.
        at_width = self._built(Pinned(drawn.width, self.pinned.weight)).built
        return [
            bound
            if isinstance(same := at_width[bound.name], str)
            else replace(bound, covers=("hypotheses",), judged=same.value)
            for bound in bounds
        ]

    def optimal(self) -> Optimal | None:
        if (family := self._drawn) is None:
            return None
        risk = float(Flip(self.model, np.array(family.width)).bayes_risk(family.weight))
        return Optimal(risk, risk, ("hypotheses",))

    def default_estimators(self) -> Sequence[str]:
        return ("kde",) if self.at == "worst" else ("kde", "bayes")

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        model = self.model
        estimator, reach, tuning = self._estimator(method)
        bumps = max(family.bumps for family in self._families)
        if bumps > MAX_BUMPS:
            raise Unsupported(f"the family has {bumps} bumps, over the limit of {MAX_BUMPS}")
        route = route or self._best_route(reach)
        drawn = reach if route.name == "nearest" else None
        points = model.n if drawn is None else draws.nearest_count(model.n, drawn)
        places = len(draws.places(self._families[0], reach)[0])
        searched = self.at == "worst"
        return worst_simulation(
            route,
            "searched" if searched else "hypotheses",
            lambda: self._families,
            lambda family, chunk: estimator(family, chunk, draws.sample(family, chunk, drawn)),
            lambda family: tuning + str(family),
            points=points,
            seconds=8e-8 * points + 3e-8 * places,
            memory=route.largest_chunk * (100.0 * points + 40 * places),
            ceiling=math.inf if searched else 2 * self._families[0].spread ** 2,
        )

    def _estimator(self, method: Method) -> tuple[Estimator, float, str]:
        """The estimator, how far from the point it looks, and its parameters in words."""
        if method.code is not None:
            return UsersDensity(self.model, method), math.inf, ""
        if method.name == "kde":
            usual = kde.usual_bandwidth(self.model)
            settings = method.settings("bandwidth")
            bandwidth = settings.number("bandwidth", usual, positive=True, maximum=100)
            self._require_overlaps(bandwidth)
            return KernelDensity(bandwidth), bandwidth, f"bandwidth={bandwidth:.4g}; "
        if method.name != "bayes":
            raise unknown("estimator", method.name, ("kde", "bayes"), "your own as module:callable")
        method.settings()
        if self.at == "worst":
            names = ", ".join(BUILDERS[self.model.loss])
            raise Unsupported(f"it needs a prior; set at to one of {names}")
        return posterior_mean, self._families[0].width / 2, ""

    def _require_overlaps(self, bandwidth: float) -> None:
        if self.model.loss == "pointwise":
            return
        bumps = max(family.bumps for family in self._families)
        overlaps = max(bumps, 10 / bandwidth) * (2 * min(bandwidth, 0.5) * bumps + 2)
        if overlaps > (most := MAX_OVERLAPS / self.model.order**2):
            raise Unsupported(
                f"bandwidth={bandwidth:g} with {bumps} bumps needs {overlaps:.3g} integrals, over "
                f"the limit of {most:.3g}; bring the bandwidth nearer to 1/bumps"
            )

    def _best_route(self, reach: float) -> Route:
        n = self.model.n
        if self.model.loss == "pointwise" and reach < math.inf:
            usual = draws.nearest_count(n, kde.usual_bandwidth(self.model))
            route = sample_route("nearest", ["density", n], usual)
            if draws.nearest_count(n, reach) * route.largest_chunk <= MAX_POINTS:
                return route
        return sample_route("full", ["density", n], n)

    def _built(self, pinned: Pinned) -> Constructions[Family]:
        builders = BUILDERS[self.model.loss].items()
        return Constructions({name: build(self.model, pinned) for name, build in builders})

    @cached_property
    def _constructions(self) -> Constructions[Family]:
        return self._built(self.pinned)

    @property
    def _drawn(self) -> Family | None:
        return self._constructions.drawn(self.at)

    @cached_property
    def _families(self) -> list[Family]:
        """Those that are drawn: one bound's, or all the candidates for a worst case."""
        if self.at != "worst":
            return [self._constructions.family(self.at)]
        usual = self._constructions.family("chapman_robbins")
        widths = [min(ratio * usual.width, 1) for ratio in (0.5, 0.7, 1.4, 2, 3)]
        others = [Family.of(self.model, width, 0.5) for width in widths]
        return self._constructions.candidates(others)
