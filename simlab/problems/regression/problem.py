"""Estimate a Lipschitz function on [0, 1]ᵈ from noisy values, under a squared loss.

Beside the truths of `simlab.problems.hypotheses`, `worst` is the exact worst case over the class,
and `envelope` is at least that.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from simlab.base.errors import BadInput, InvalidCell, Unsupported, unknown
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Bound, Method, Optimal, Problem, Route, Simulation
from simlab.problems.hypotheses import Constructions, read_at
from simlab.problems.regression.bounds import AFFINE_PENALTY, BUILDERS, affine_minimax_risk
from simlab.problems.regression.estimators import (
    SMOOTHERS,
    Estimator,
    PosteriorMean,
    Smoother,
    UsersRegression,
)
from simlab.problems.regression.families import Family, hard_for_smoothers
from simlab.problems.regression.model import Model
from simlab.problems.regression.simulations import simulation

MAX_LATTICE = 10**7
MAX_PLACES = 10**6

_POINTS = {"corner": 0.0, "centre": 0.5}
_WHOLE_CLASS = ("worst", "envelope")


class Regression(Problem):
    reference = "kernel"
    least_favourable = "worst"

    def __init__(self, settings: Settings) -> None:
        asked = settings.integer("n", 1000, maximum=1e15)
        d = settings.integer("d", 1, maximum=3)
        lipschitz = settings.number("lipschitz", 1, minimum=1e-30, maximum=1e30)
        sigma = settings.number("sigma", 1, minimum=1e-30, maximum=1e30)
        if not 1e-5 <= lipschitz / sigma <= 1e5:
            raise InvalidCell(
                f"lipschitz/sigma must lie between 1e-5 and 1e5, got {lipschitz / sigma:g}. "
                "Bring the two closer."
            )
        design = settings.choice("design", ("random", "fixed"), "random")
        loss = settings.choice("loss", BUILDERS, "pointwise")
        point = settings.choice("point", _POINTS, "corner") if loss == "pointwise" else None
        side = _lattice_side(asked, d) if design == "fixed" else None
        n = asked if side is None else side**d
        if n != asked:
            self.notes = (f"A fixed design is a lattice, so n={asked} became {side}^{d} = {n}.",)

        self.model = Model(n, d, lipschitz, sigma, side, loss, _POINTS[point or "corner"])
        resolution = None
        if loss != "pointwise":
            most = int(MAX_PLACES ** (1 / d) + 1e-9)
            usual = _usual_resolution(self.model)
            resolution = settings.integer("resolution", usual, minimum=2, maximum=most)
            if settings.get("at") == "envelope" and resolution < usual:
                raise InvalidCell(
                    f"at=envelope would miss the worst places at resolution={resolution}. Raise it "
                    f"to {usual} or more."
                )
            self.model = replace(self.model, resolution=resolution)
        self.at = read_at(settings, BUILDERS, loss, _WHOLE_CLASS, "worst")
        self.parameters = {
            "n": n,
            "d": d,
            "lipschitz": lipschitz,
            "sigma": sigma,
            "design": design,
            "loss": loss,
            "point": point,
            "resolution": resolution,
            "at": self.at,
        }

    def bounds(self) -> list[Bound]:
        bounds = self._constructions.bounds(self.at, _WHOLE_CLASS)
        return [*bounds, self._donoho()] if self.model.loss == "pointwise" else bounds

    def optimal(self) -> Optimal | None:
        """Donoho's bracket for the minimax risk, with its lower end raised to the best bound."""
        if self.model.loss != "pointwise" or self.model.side is None or self.at not in _WHOLE_CLASS:
            return None
        lower = max(bound.value for bound in self.bounds())
        return Optimal(lower, max(affine_minimax_risk(self.model), lower), ("worst",))

    def default_estimators(self) -> Sequence[str]:
        return ("kernel", "bayes") if self._has_bayes_rule else ("kernel",)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        model, estimator = self.model, self._estimator(method)
        if self.at not in _WHOLE_CLASS:
            family = self._constructions.family(self.at)
            ceiling = family.spread**2
            return simulation(model, estimator, route, "hypotheses", lambda: [family], ceiling)
        # Positive weights are all biased the same way by the one function L·|x − point|.
        if isinstance(estimator, Smoother) and not estimator.linear and model.loss == "pointwise":
            return simulation(model, estimator, route, "worst", lambda: [None])
        if self.at == "worst":
            return simulation(model, estimator, route, "searched", lambda: self._candidates)
        if not isinstance(estimator, Smoother):
            raise Unsupported("at=envelope needs a built-in smoother's weights; use at=worst")
        return simulation(model, estimator, route, "envelope", lambda: [None])

    def _estimator(self, method: Method) -> Estimator:
        if method.code is not None:
            return UsersRegression(self.model, method)
        if method.name in SMOOTHERS:
            return Smoother.named(self.model, method)
        if method.name != "bayes":
            names = (*SMOOTHERS, "bayes")
            raise unknown("estimator", method.name, names, "your own as module:callable")
        method.settings()
        if self.model.loss == "sup":
            raise Unsupported("the posterior mean is not the Bayes rule under the sup loss")
        if not self._has_bayes_rule:
            priors = ", ".join(BUILDERS[self.model.loss])
            raise Unsupported(f"it needs a prior; set at to one of {priors}")
        return PosteriorMean(self.model, self._constructions.family(self.at))

    @property
    def _has_bayes_rule(self) -> bool:
        return self.model.loss != "sup" and self.at not in _WHOLE_CLASS

    @cached_property
    def _constructions(self) -> Constructions[Family]:
        builders = BUILDERS[self.model.loss]
        return Constructions({name: build(self.model) for name, build in builders.items()})

    @cached_property
    def _candidates(self) -> list[Family]:
        return self._constructions.candidates(hard_for_smoothers(self.model))

    def _donoho(self) -> Bound:
        if self.model.side is None:
            return Bound.refused("donoho", "it needs a fixed design; set design=fixed")
        value = affine_minimax_risk(self.model) / AFFINE_PENALTY
        detail = f"a cone of radius {self.model.bandwidth:.4g}, times any number in [−1, 1]"
        return Bound("donoho", value, "minimax", _WHOLE_CLASS, detail=detail)


def _lattice_side(n: int, d: int) -> int:
    if n > MAX_LATTICE:
        raise BadInput(
            f"n must be at most {MAX_LATTICE:.0e} for a fixed design, got {n:.3g}. "
            "Lower n, or set design=random."
        )
    return round(float(n ** (1 / d)))


def _usual_resolution(model: Model) -> int:
    """Several places to a bandwidth, and more for a maximum, which a coarse grid understates."""
    fine, coarse = [(12, 2**14), (6, 200), (3, 33)], [(8, 2**12), (3, 64), (1.5, 16)]
    per_bandwidth, most = (fine if model.loss == "sup" else coarse)[model.d - 1]
    scale = min(max(model.bandwidth, 2 * model.n ** (-1 / model.d)), 0.5)
    return min(math.ceil(per_bandwidth / scale) + 1, most)
