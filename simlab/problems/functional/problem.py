"""Estimate ⟨u_d, α⟩, a linear functional of one eigenvector of a covariance, under squared loss."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell, Unsupported, unknown
from simlab.base.limits import MAX_N
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Bound, Method, Optimal, Problem, Route, Simulation
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.model import Model as Rows
from simlab.problems.eigenspace.observations.sample import GaussianSample
from simlab.problems.eigenspace.spectra import Decay, read_spectrum, short_text
from simlab.problems.eigenspace.targets import require_identifiable
from simlab.problems.functional import estimators
from simlab.problems.functional.model import MAX_CONCENTRATION, Model, mean_cosine
from simlab.problems.functional.posterior import plane_bayes_risk

MAX_P = 100_000
MAX_SIMULATED_P = 1000
"""For all but the plug-in estimator of a single spike."""
MAX_INFORMATION = 1e22

TRUTHS = ("prior",)


class Functional(Problem):
    reference = "plug_in"
    vector_keys = ("spikes", "values", "direction")

    def __init__(self, settings: Settings) -> None:
        d = settings.integer("d", 1, maximum=MAX_P)
        reading = read_spectrum(settings, covariance=True, reach=d)
        spectrum = reading.spectrum
        if isinstance(spectrum, Decay) or spectrum.p > MAX_P:
            raise InvalidCell(f"model=functional is limited to p ≤ {MAX_P}. Lower p.")
        index = np.array([d - 1])
        require_identifiable(spectrum, index)
        n = settings.integer("n", 1000, maximum=MAX_N)
        direction = _read_direction(settings, spectrum.p, d)
        pinned = None
        if "concentration" in settings:
            pinned = settings.number("concentration", minimum=1, maximum=MAX_CONCENTRATION)
        self.model = Model(Rows(spectrum, index, GaussianSample(n)), direction, pinned)
        if self.model.local_limit * MAX_INFORMATION < np.sum(np.delete(direction, index) ** 2):
            raise InvalidCell(
                f"The Fisher information along the direction is over {MAX_INFORMATION:.0e}, so "
                "the errors would be lost in rounding. Lower n, or the gaps between eigenvalues."
            )
        self.notes = tuple(reading.notes)
        self.parameters = {
            **reading.parameters,
            "n": n,
            "p": spectrum.p,
            "d": d,
            "concentration": pinned,
            "direction": short_text(direction) if "direction" in settings else "diagonal",
        }

    def identity(self) -> Any:
        columns = {key: value for key, value in self.parameters.items() if key != "path"}
        return [columns, self.model.rows.spectrum.identity, self.model.direction]

    def claim_arguments(self) -> Mapping[str, Any]:
        eigenvalues = self.model.rows.spectrum.eigenvalues
        arrays = {"eigenvalues": eigenvalues.copy(), "direction": self.model.direction.copy()}
        return {**self.parameters, **arrays}

    def bounds(self) -> list[Bound]:
        model, k = self.model, self.model.concentration
        slopes = {"van_trees": float(mean_cosine(k)), "cosine": math.cos(model.half_width)}
        detail = f"concentration={k:.4g}"
        return [
            *(
                Bound(name, float(model.van_trees(k, slope)), "bayes", TRUTHS, detail=detail)
                for name, slope in slopes.items()
            ),
            Bound.refused(
                "chapman_robbins", "every shift of this prior has infinite χ² from it", "bayes"
            ),
            Bound("local_limit", model.local_limit, "minimax", covers=(), proven=False),
        ]

    def optimal(self) -> Optimal | None:
        if (information := self.model.plane_information) is None:
            return None
        risk = plane_bayes_risk(self.model, information)
        return Optimal(risk, risk, TRUTHS)

    def default_estimators(self) -> Sequence[str]:
        # One spike has an exact optimal risk, and `bayes` would pull `plug_in` off its quick route.
        return ("plug_in",) if estimators.one_spike(self.model) else ("plug_in", "bayes")

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        model, rows = self.model, self.model.rows
        if method.code is None:
            if method.name not in (names := ("plug_in", "bayes")):
                raise unknown("estimator", method.name, names, "your own as module:callable")
            method.settings()
        # The target moves at a speed of at most |α|, as t crosses the prior's support.
        ceiling = float(model.direction @ model.direction) * min(2 * model.half_width, 2) ** 2
        plug_in = method.code is None and method.name == "plug_in"
        if plug_in and route is None and (band := estimators.one_spike(model)):
            quick = partial(estimators.spiked_plug_in, model, band)
            return Simulation(band.route, TRUTHS, quick, band.seconds, band.memory, ceiling)
        if route is not None and route.name == "band":
            raise Unsupported("it needs the whole sample, which the band route does not draw")
        if rows.p > MAX_SIMULATED_P:
            raise Unsupported(f"p={rows.p} is over the limit of {MAX_SIMULATED_P}; lower p")
        draws.require_range(rows)
        if method.code is not None:
            run, seconds = estimators.users(model, method), 1e-4 + 3e-8 * rows.n * rows.p
            draws.require_rows(rows)
        elif plug_in:
            run, seconds = partial(estimators.plug_in, model), estimators.solver(model).seconds
        else:
            run, seconds = partial(estimators.posterior_mean, model), 1e-5 + 1e-8 * rows.p**2
        route = route or draws.dense_route(rows, "bartlett")
        optimal = method.code is None and not plug_in and model.plane_information is None
        memory = draws.dense_memory(rows)
        return Simulation(route, TRUTHS, run, seconds, memory, ceiling, optimal=optimal)


def _read_direction(settings: Settings, p: int, d: int) -> Floats:
    if "direction" not in settings:
        return np.full(p, p**-0.5)
    given = settings.numbers("direction")
    if len(given) > p:
        raise InvalidCell(f"direction has {len(given)} entries, but p={p}. Shorten it, or raise p.")
    direction = np.pad(given, (0, p - len(given)))
    size, across = np.abs(direction).max(), np.abs(np.delete(direction, d - 1)).max()
    if not (1e-30 <= size <= 1e30 and across > 1e-6 * size):
        raise InvalidCell(
            f"direction=[{short_text(given)}] needs an entry other than entry d={d} that is not 0, "
            "and a size from 1e-30 to 1e30: turning the eigenvector must move the target. "
            "Change direction or d."
        )
    return direction
