"""Estimate a Lipschitz function on [0, 1]ᵈ from noisy values, under a squared loss.

Beside the truths of `curves/hypotheses.py`, `worst` is the exact worst case over the class,
and `envelope` is at least that.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from simlab.base.errors import BadInput, InvalidCell, Unsupported
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.bounding import Found, Inapplicable, find_bound
from simlab.montecarlo.certify import FALSE_CERTIFICATE
from simlab.montecarlo.protocol import SEARCHED, Bound, BuiltIn, Method, Optimal, Route, Simulation
from simlab.problems.curves.hypotheses import CurveProblem, settled
from simlab.problems.curves.regression.bounds import (
    BUILDERS,
    affine_minimax_risk,
    constants,
    donoho,
)
from simlab.problems.curves.regression.estimators import (
    SMOOTHERS,
    ConePosterior,
    Smoother,
    UsersRegression,
)
from simlab.problems.curves.regression.families import (
    Cones,
    Family,
    Gaps,
    Wave,
    WorstForLine,
    hard_for_others,
    hard_for_smoothers,
)
from simlab.problems.curves.regression.model import RegressionModel
from simlab.problems.curves.regression.pinsker import Pinsker
from simlab.problems.curves.regression.simulations import Estimator, simulation
from simlab.problems.curves.regression.zigzag import zigzag_bound
from simlab.problems.fits import Scorer, built_in_name

MAX_LATTICE = 10**7
MAX_PLACES = 10**6

N = Setting.integer("n", 1000, "The number of observations.", maximum=1e15)
D = Setting.integer("d", 1, "The dimension of the cube.", maximum=3)
LIPSCHITZ = Setting.number("lipschitz", 1, "The Lipschitz constant L.", minimum=1e-30, maximum=1e30)
SIGMA = Setting.number(
    "sigma", 1, "The noise level σ. L/σ must lie between 1e-5 and 1e5.", minimum=1e-30, maximum=1e30
)
DESIGN = Setting.choice(
    "design",
    "random",
    "Uniform points, or the `fixed` lattice {1/m, …, 1}ᵈ. On a lattice n is rounded to mᵈ.",
    options=("random", "fixed"),
)
LOSS = Setting.choice(
    "loss",
    "pointwise",
    "Where the squared error is taken. `empirical` is its mean over the design points.",
    options=BUILDERS,
)
POINT = Setting.choice(
    "point",
    "corner",
    "Where the pointwise loss is taken. The `corner` is the origin.",
    options=("corner", "centre"),
    when="loss=pointwise",
)
RESOLUTION = Setting.integer(
    "resolution",
    None,
    "The number of places along each axis at which the loss is taken.",
    unset="several to a bandwidth, and more around the peaks of a maximum",
    minimum=2,
    when="loss=l2,empirical,sup",
)
AT = Setting.choice(
    "at",
    "worst",
    "The functions that a risk is taken at. A bound's name draws its hypotheses, `envelope` "
    "charges each place its largest bias, and `kinks` searches near a good bandwidth only.",
    options=dict.fromkeys(["worst", "envelope", "kinks", *BUILDERS["l2"], *BUILDERS["sup"]]),
)
ESTIMATORS = SMOOTHERS | {
    "pinsker": BuiltIn("A series estimator, shrunk by Pinsker's weights."),
    "bayes": BuiltIn("The posterior mean, under the prior on a bound's hypotheses."),
}


class Regression(CurveProblem[Family]):
    """Estimate a Lipschitz function on a cube from noisy values."""

    reference = "kernel"
    least_favourable = "worst"
    whole_class = ("worst", "envelope")
    declared = (N, D, LIPSCHITZ, SIGMA, DESIGN, LOSS, POINT, RESOLUTION, AT)

    def __init__(self, settings: Settings) -> None:
        asked, d, loss = settings[N], settings[D], settings[LOSS]
        lipschitz, sigma = settings[LIPSCHITZ], settings[SIGMA]
        if not 1e-5 <= lipschitz / sigma <= 1e5:
            raise InvalidCell(
                f"lipschitz/sigma must lie between 1e-5 and 1e5, got {lipschitz / sigma:g}. "
                "Bring the two closer."
            )
        point = settings[POINT] if loss == "pointwise" else None
        side = _lattice_side(asked, d) if settings[DESIGN] == "fixed" else None
        n = asked if side is None else side**d
        if n != asked:
            self.notes = (f"A fixed design is a lattice, so n={asked} became {side}^{d} = {n}.",)
        model = RegressionModel(
            n, d, lipschitz, sigma, side, loss, 0.5 if point == "centre" else 0.0
        )
        self.written_resolution = written = None
        if loss != "pointwise":
            most = int(settled(MAX_PLACES ** (1 / d)))
            self.written_resolution = written = settings.optional(RESOLUTION.but(maximum=most))
            usual = _usual_resolution(model)
            if settings[AT] == "envelope" and written and written < usual:
                raise InvalidCell(
                    f"at=envelope would miss the worst places at resolution={written}. Raise it "
                    f"to {usual} or more."
                )
            model = replace(
                model, resolution=written or usual, refined=loss == "sup" and not written
            )
        self.model = model
        self.builders = {name: partial(build, model) for name, build in BUILDERS[loss].items()}
        self.read_at(settings, AT, "worst", loss, "kinks")
        self.parameters = {
            "n": n,
            "d": d,
            "lipschitz": lipschitz,
            "sigma": sigma,
            "design": settings[DESIGN],
            "loss": loss,
            "point": point,
            "resolution": None if point else model.resolution,
            "at": self.at,
        }

    def identity(self) -> Any:
        return self.parameters | {"resolution": self.written_resolution}

    def bounds(self) -> list[Bound]:
        return self.bounds_with(None)

    def bounds_with(self, certify: bool | None) -> list[Bound]:
        model, bounds = self.model, super().bounds()
        if model.loss == "pointwise":
            return [*bounds, find_bound("donoho", partial(donoho, model), covers=self.whole_class)]
        if model.loss == "sup":
            return bounds

        def zigzag() -> Found:
            if certify is False or (certify is None and self.at in self.builders):
                raise Inapplicable("it is simulated; set certify=true to compute it")
            return zigzag_bound(model, certify)

        covers = (*self.whole_class, SEARCHED)
        if model.side and model.loss == "l2":
            unseen = Gaps(model).squared_norm + model.sigma**2 / model.n
            bounds.append(Bound("gaps", unseen, "minimax", covers, detail=str(Gaps(model))))
        return [
            *bounds,
            find_bound("constants", partial(constants, model), covers=covers),
            find_bound("zigzag", zigzag, covers=covers, certified=FALSE_CERTIFICATE),
        ]

    def proven_worst_cases(self) -> Mapping[str, float]:
        model, cases = self.model, {}
        if model.loss in ("l2", "empirical"):
            cases["pinsker"] = Pinsker(model).shrinkage.worst_case
        if model.side and model.loss == "pointwise":
            cases["kernel"] = affine_minimax_risk(model)
        if model.side and model.loss == "l2":
            cases["nearest_neighbours with k=1"] = model.sigma**2 + Gaps(model).squared_norm
        if not model.side and model.loss != "sup":
            name = "nearest_neighbours"
            cases[name] = Smoother.named(model, Method(name)).neighbours_worst_case
        return cases

    def optimal_with(self, certify: bool | None) -> Optimal | None:
        bracket = super().optimal_with(certify)
        return bracket and replace(bracket, built_from=("donoho",))

    def built_in(self) -> Mapping[str, BuiltIn]:
        return ESTIMATORS

    def default_estimators(self) -> Sequence[str]:
        has_bayes_rule = self.model.loss != "sup" and self.at in self.builders
        return ("kernel", "bayes") if has_bayes_rule else ("kernel",)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        model, estimator = self.model, self._estimator(method)
        scorer = Scorer(method.metrics, self.parameters, isinstance(estimator, ConePosterior))
        plan = partial(simulation, model, estimator, scorer, route)
        if self.at in self.builders:
            prior = self.prior()
            assert isinstance(prior, Cones | Wave)
            return plan("hypotheses", lambda: self.families, prior.spread**2)
        if isinstance(estimator, Smoother) and model.loss == "pointwise":
            # Positive weights are all biased the same way by the one function L·|x − point|.
            if not estimator.linear:
                return plan("worst", lambda: [None])
            if self.at == "worst" and model.side and model.d == 1:
                worst = WorstForLine(model, estimator.radius)
                return plan("worst", lambda: [worst])
        if self.at != "envelope":
            return plan(SEARCHED, lambda: self.families)
        if not isinstance(estimator, Smoother):
            raise Unsupported("at=envelope needs a built-in smoother's local weights; use at=worst")
        return plan("envelope", lambda: [None])

    def _estimator(self, method: Method) -> Estimator:
        if not built_in_name(method, ESTIMATORS):
            return UsersRegression(
                self.model, method, self._estimator(method.fallback) if method.fallback else None
            )
        if method.name in SMOOTHERS:
            return Smoother.named(self.model, method)
        method.settings()
        if method.name == "pinsker":
            return Pinsker(self.model)
        if self.model.loss == "sup":
            raise Unsupported("the posterior mean is not the Bayes rule under the sup loss")
        cones = self.prior()
        assert isinstance(cones, Cones)
        return ConePosterior(self.model, cones.radius)

    def hard_families(self) -> list[Family]:
        others = hard_for_others(self.model) if self.at == "worst" else []
        return hard_for_smoothers(self.model) + others


def _lattice_side(n: int, d: int) -> int:
    if n > MAX_LATTICE:
        raise BadInput(
            f"n must be at most {MAX_LATTICE:.0e} for a fixed design, got {n:.3g}. "
            "Lower n, or set design=random."
        )
    return round(float(n ** (1 / d)))


def _usual_resolution(model: RegressionModel) -> int:
    """Several places to a bandwidth, and more for a maximum, which a coarse grid understates."""
    fine, coarse = [(12, 2**14), (6, 200), (3, 33)], [(8, 2**12), (3, 64), (1.5, 16)]
    per_bandwidth, most = (fine if model.loss == "sup" else coarse)[model.d - 1]
    scale = min(max(model.bandwidth, 2 * model.n ** (-1 / model.d)), 0.5)
    return min(math.ceil(settled(per_bandwidth / scale)) + 1, most)
