"""Estimate a Hölder density on [−1, 1], at the point 1/2 or in L², under squared loss."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.certify import FALSE_CERTIFICATE
from simlab.montecarlo.protocol import (
    SEARCHED,
    Bound,
    BuiltIn,
    Columns,
    Method,
    Optimal,
    Route,
    Simulation,
)
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.density import ceilings, draws, estimators, kde, pinsker, shapes, zigzag
from simlab.problems.curves.density.bounds import BOUNDS, Flip, build
from simlab.problems.curves.density.draws import Family
from simlab.problems.curves.density.model import BumpFamily, DensityModel
from simlab.problems.curves.hypotheses import CurveProblem, best_route, worst_simulation
from simlab.problems.fits import Fit, Scorer, built_in_name, with_fallback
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
    "The densities that a risk is taken at: the `worst` that a search finds, or a bound's "
    "hypotheses.",
    unset="`worst`; with `width` or `bumps`, `two_point` or `hypercube`; with `weight`, "
    "`chapman_robbins`",
    options=dict.fromkeys(["worst", *BOUNDS["pointwise"], *BOUNDS["l2"]]),
)
ESTIMATORS = {
    "kde": BuiltIn("The kernel estimator, of an order that suits the smoothness.", ("bandwidth",)),
    "pinsker": BuiltIn("A series estimator, shrunk by Pinsker's weights."),
    "bayes": BuiltIn("The posterior mean, under the prior on a bound's hypotheses."),
}


class Estimator(NamedTuple):
    """An estimator, with what a simulation needs to know of it.

    Attributes
    ----------
    reach, scale
        How far from the point it looks, and the length over which its estimate may change.
    passes
        How many further times it goes through the observations and the places.
    worst_case, hardest
        An upper bound on its risk, in words, and candidates that are made for it alone.
    """

    fit: Callable[[Chunk, draws.Sample, Floats], Fit]
    reach: float = math.inf
    scale: float = math.inf
    passes: float = 0
    tuning: str = ""
    worst_case: Callable[[], str] | None = None
    hardest: Callable[[], Sequence[Family]] = list


class Density(CurveProblem[Family]):
    """Estimate a Hölder density on an interval."""

    reference = "kde"
    least_favourable = "worst"
    whole_class = ("worst",)
    declared = (N, SMOOTHNESS, HOLDER, LOSS, WIDTH, BUMPS, WEIGHT, AT)

    def __init__(self, settings: Settings) -> None:
        loss, self.weight = settings[LOSS], settings.optional(WEIGHT)
        self.model = DensityModel(settings[N], settings[SMOOTHNESS], settings[HOLDER], loss)
        width = settings.optional(WIDTH) if loss == "pointwise" else None
        bumps = settings.optional(BUMPS) if loss == "l2" else None
        arguments = self.model, 1 / bumps if bumps else width, self.weight
        self.builders = {name: partial(build, name, *arguments) for name in BOUNDS[loss]}
        usual = BOUNDS[loss][-1] if width or bumps else "worst"
        self.read_at(settings, AT, "chapman_robbins" if self.weight else usual, loss)
        pinned = {"width": width, "bumps": bumps, "weight": self.weight, "at": self.at}
        self.parameters = {**vars(self.model), **pinned}

    def bounds(self) -> list[Bound]:
        return self.bounds_with(None)

    def bounds_with(self, certify: bool | None) -> list[Bound]:
        bounds, drawn = super().bounds(), self.drawn
        if self.at == "worst":
            return bounds + self._whole_class_bounds(certify)
        if not isinstance(drawn, BumpFamily) or drawn.weight != 0.5:
            return bounds
        # Each inequality is judged as it is for the drawn hypotheses. Equal weights have the
        # largest Bayes risk, so that of Chapman and Robbins holds for them too.
        for at, bound in enumerate(bounds):
            with contextlib.suppress(Inapplicable):
                judged, _ = build(bound.name, self.model, drawn.width, self.weight)
                bounds[at] = replace(bound, covers=("hypotheses",), judged=judged)
        return bounds

    def _whole_class_bounds(self, certify: bool | None) -> list[Bound]:
        bound = partial(Bound, applies_to="minimax", covers=("worst", SEARCHED))
        if self.model.loss == "pointwise":
            value, width = shapes.hardest_pair(self.model)
            return [bound("high_base", value, detail=f"width={width:.4g}")]
        bounds = [bound("ramps", shapes.hardest_ramps(self.model))]
        if self.model.order == 1 and (found := shapes.hidden_spikes(self.model))[0] > 0:
            bounds.append(bound("spikes", found[0], detail=f"spikes={found[1]}"))
        if certify is False:
            return bounds
        value, detail = zigzag.bound(self.model), f"segments={zigzag.segments(self.model)}"
        return [*bounds, bound("zigzag", value, detail=detail, certified=FALSE_CERTIFICATE)]

    def proven_worst_cases(self) -> Mapping[str, float]:
        risk, bandwidth = ceilings.least_kde_risk(self.model)
        cases = {f"kde with bandwidth={bandwidth:g}{self._kde_caveat}": risk}
        if self.model.order == 1:
            cases["the constant 1/2"] = ceilings.constant_risk(self.model)
        if self._suits_pinsker(pinsker.MAX_TERMS):
            cases["pinsker"] = pinsker.worst_risk(self.model)
        return cases

    @property
    def _kde_caveat(self) -> str:
        """In L² its bound near the ends is integrated numerically, without an error term."""
        return ", up to a quadrature" if self.model.loss == "l2" else ""

    def optimal(self) -> Optimal | None:
        if not isinstance(family := self.drawn, BumpFamily):
            return super().optimal()
        risk = float(Flip.of(family).bayes_risk(family.weight))
        return Optimal(risk, risk, ("hypotheses",), built_from=("two_point", "hypercube"))

    def hard_families(self) -> Sequence[Family]:
        return shapes.candidates(self.model)

    def built_in(self) -> Mapping[str, BuiltIn]:
        return ESTIMATORS

    def default_estimators(self) -> Sequence[str]:
        if isinstance(drawn := self.drawn, BumpFamily) and not _is_too_easy(drawn):
            return ("kde", "bayes")
        sharp = self.at == "worst" and self._suits_pinsker(pinsker.MAX_SIMULATED_TERMS)
        return ("kde", "pinsker") if sharp else ("kde",)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        model, scorer = self.model, Scorer(method.metrics, self.parameters)
        searched, bumpy = self.at == "worst", self._bump_families()
        bumps = max(family.bumps for family in bumpy)
        if searched and model.loss == "l2":
            bumps = max(bumps, round(shapes.most_teeth(model)))
        if bumps > MAX_BUMPS:
            raise Unsupported(f"the family has {bumps} bumps, over the limit of {MAX_BUMPS}")
        estimator, counts = self._estimator(method, bumps), None
        fitted = with_fallback(lambda each: self._estimator(each, bumps).fit, method)
        if model.loss == "pointwise" and estimator.reach < math.inf:
            height = max(ceilings.height(model), 1) if searched else 1
            reaches = self._default_bandwidth(), estimator.reach
            counts = [draws.nearest_count(model.n, height * reach) for reach in reaches]
        route = route or best_route(["density", model.n], model.n, counts)
        nearest = counts and route.name == "nearest"

        def run(family: Family, chunk: Chunk) -> Columns:
            sample = draws.sample(family, chunk, estimator.reach if nearest else None)
            nodes, weights = draws.places(family, estimator.scale)
            fit, truths = fitted(chunk, sample, nodes), sample.truths(nodes)
            loss = np.sum(weights * (fit.values - truths) ** 2, axis=1)
            rule = {"points": [nodes] * chunk.size, "weights": [weights] * chunk.size}
            return scorer.columns(chunk, fit, truths, loss, **rule)

        def describe(family: Family) -> str:
            if not (searched and estimator.worst_case):
                return estimator.tuning + str(family)
            return f"{estimator.tuning}{family}; worst case at most {estimator.worst_case()}"

        points = counts[1] if counts and nearest else model.n
        places = len(draws.places(bumpy[0], estimator.scale)[0])
        if searched and model.loss == "l2":
            places = max(places, 25 * bumps)
        entries = (24 if searched else 8) * points + 3 * places
        return worst_simulation(
            route,
            SEARCHED if searched else "hypotheses",
            lambda: [*self.families, *estimator.hardest()],
            run,
            describe,
            points=points,
            seconds=(entries + estimator.passes * (points + places)) * costs.ENTRY,
            users_code=method.code is not None,
            memory=costs.array_bytes(route.largest_chunk, 13 * points + 5 * places),
            ceiling=math.inf if searched else 2 * bumpy[0].spread ** 2,
        )

    def _bump_families(self) -> list[BumpFamily]:
        """Those of `families`, without the time that the other candidates take."""
        families = [self.prior()] if self.at in self.builders else []
        for name in () if families else self.builders:
            with contextlib.suppress(Inapplicable):
                families.append(self.built(name)[1])
        return [family for family in families if isinstance(family, BumpFamily)]

    def _default_bandwidth(self) -> float:
        suited = ceilings.worst_case_bandwidth if self.at == "worst" else kde.usual_bandwidth
        return suited(self.model)

    def _suits_pinsker(self, most_terms: int) -> bool:
        model = self.model
        return model.loss == "l2" and model.smoothness == 1 and pinsker.terms(model) <= most_terms

    def _estimator(self, method: Method, bumps: int) -> Estimator:
        model = self.model
        if not built_in_name(method, ESTIMATORS):
            offered = {"smoothness": model.smoothness, "holder": model.holder}
            user = UserEstimator(method, ("X", "points"), offered, fit=estimators.fit_and_score)
            return Estimator(partial(estimators.users, user))
        settings = method.settings(*ESTIMATORS[method.name].parameters)
        if method.name == "kde":
            usual = self._default_bandwidth()
            bandwidth = settings.number("bandwidth", usual, positive=True, maximum=100)
            self._require_overlaps(bandwidth, bumps)
            climbs = self.at == "worst" and model.loss == "pointwise"
            if climbs and bandwidth < shapes.NARROWEST:
                raise Unsupported(
                    f"bandwidth={bandwidth:.3g} is lost in the rounding of the observations; set "
                    f"it to {shapes.NARROWEST:g} or more"
                )
            return Estimator(
                partial(estimators.kernel, bandwidth),
                reach=bandwidth,
                scale=bandwidth,
                tuning=f"bandwidth={bandwidth:.4g}; ",
                worst_case=lambda: f"{ceilings.kde_risk(model, bandwidth):.4g}{self._kde_caveat}",
                hardest=partial(shapes.hardest_for_kde, model, bandwidth) if climbs else list,
            )
        if method.name == "pinsker":
            if not self._suits_pinsker(pinsker.MAX_SIMULATED_TERMS):
                raise Unsupported(
                    "it needs loss=l2, smoothness=1 and n·holder² ≤ 1e8; use kde otherwise"
                )
            return Estimator(
                estimators.shrunk_cosines,
                scale=2 / pinsker.terms(model),
                passes=pinsker.terms(model) / 8,
                worst_case=lambda: f"{pinsker.worst_risk(model):.4g}",
            )
        prior = self.prior()
        assert isinstance(prior, BumpFamily)
        if _is_too_easy(prior):
            raise Unsupported(
                "it gets a sign wrong too rarely to be simulated; its exact risk is the optimal one"
            )
        return Estimator(estimators.posterior_mean, reach=prior.width / 2)

    def _require_overlaps(self, bandwidth: float, bumps: int) -> None:
        overlaps = max(bumps, 10 / bandwidth) * (2 * min(bandwidth, 0.5) * bumps + 2)
        if self.model.loss == "l2" and overlaps > (most := MAX_OVERLAPS / self.model.order**2):
            raise Unsupported(
                f"bandwidth={bandwidth:g} with {bumps} bumps needs {overlaps:.3g} integrals, over "
                f"the limit of {most:.3g}; bring the bandwidth nearer to 1/bumps"
            )


def _is_too_easy(family: BumpFamily) -> bool:
    """Whether the Bayes risk comes from draws so rare that a simulation would miss them."""
    flip = Flip.of(family)
    blind = flip.separation * family.weight * (1 - family.weight)
    return bool(flip.bayes_risk(family.weight) < 0.02 * blind)
