"""Estimate ⟨u_d, α⟩, a linear functional of one eigenvector of a covariance, under squared loss."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell, Unsupported
from simlab.base.limits import MAX_N
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.protocol import (
    Bound,
    BuiltIn,
    Columns,
    Method,
    Optimal,
    Problem,
    Route,
    Simulation,
)
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.functional import estimators
from simlab.problems.eigenspace.functional.model import (
    MAX_CONCENTRATION,
    FunctionalModel,
    mean_cosine,
)
from simlab.problems.eigenspace.functional.posterior import plane_bayes_risk
from simlab.problems.eigenspace.model.losses.subspace import HilbertSchmidt
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.model.targets import require_identifiable
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.rare import needed_tilt, with_rare_losses
from simlab.problems.eigenspace.spectra.reading import (
    SPECTRUM_SETTINGS,
    Decay,
    read_spectrum,
    short_text,
)
from simlab.problems.fits import Fit, Scorer, built_in_name, with_fallback

MAX_P = 100_000
MAX_SIMULATED_P = 1000
"""For all but the plug-in estimator of a single spike."""
MAX_INFORMATION = 1e22

TRUTHS = ("prior",)
_INFINITE_CHI2 = "every shift of this prior has infinite χ² from it"

N = Setting.integer("n", 1000, "The number of rows.", maximum=MAX_N)
D = Setting.integer("d", 1, "Which eigenvector. Its eigenvalue must be simple.", maximum=MAX_P)
DIRECTION = Setting.numbers(
    "direction", None, "The vector α, padded with zeros.", unset="all entries 1/√p"
)
CONCENTRATION = Setting.number(
    "concentration",
    None,
    "The k of the angle's prior. A formula works: `sqrt(n)/10`.",
    unset="the best for `van_trees`",
    minimum=1,
    maximum=MAX_CONCENTRATION,
)
ESTIMATORS = {
    "plug_in": BuiltIn("The functional of the sample's eigenvector."),
    "bayes": BuiltIn("The posterior mean, under the prior on the eigenvector's angle."),
}


class Functional(Problem):
    """Estimate a linear functional of one eigenvector of a covariance."""

    reference = "plug_in"
    declared = (*SPECTRUM_SETTINGS, N, D, DIRECTION, CONCENTRATION)

    def __init__(self, settings: Settings) -> None:
        n, d, pinned = settings[N], settings[D], settings.optional(CONCENTRATION)
        reading = read_spectrum(settings, covariance=True, reach=d).without_zeros()
        spectrum = reading.spectrum
        if isinstance(spectrum, Decay) or spectrum.p > MAX_P:
            raise InvalidCell(f"model=functional is limited to p ≤ {MAX_P}. Lower p.")
        if spectrum.ends_in_zero:
            raise InvalidCell("model=functional needs positive eigenvalues. Raise noise above 0.")
        index = np.array([d - 1])
        require_identifiable(spectrum, index)
        written = settings.optional(DIRECTION)
        direction = _padded_direction(written, spectrum.p, d)
        self.model = FunctionalModel(
            EigenspaceModel(spectrum, index, GaussianSample(n)), direction, pinned
        )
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
            "direction": "diagonal" if written is None else short_text(direction),
        }

    def identity(self) -> Any:
        spellings = ("path", "read_as")  # The spectrum's own identity covers them.
        columns = {key: value for key, value in self.parameters.items() if key not in spellings}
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
            Bound.refused("chapman_robbins", _INFINITE_CHI2, "bayes"),
            Bound("local_limit", model.local_limit, "minimax", covers=(), proven=False),
        ]

    def optimal(self) -> Optimal | None:
        if (information := self.model.plane_information) is None:
            return None
        risk = plane_bayes_risk(self.model, information)
        return Optimal(risk, risk, TRUTHS)

    def built_in(self) -> Mapping[str, BuiltIn]:
        return ESTIMATORS

    def default_estimators(self) -> Sequence[str]:
        # One spike has an exact optimal risk, and `bayes` would pull `plug_in` off its quick route.
        return ("plug_in",) if estimators.one_spike(self.model) else ("plug_in", "bayes")

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        model = self.model
        name = _built_in(method)
        estimator, route, seconds, memory = self._estimator(name, method, route)
        if method.fallback:
            estimator = with_fallback(partial(self._on_route, route), method)
        optimal = name == "bayes" and model.plane_information is None
        scorer = Scorer(method.metrics, self.claim_arguments() if method.metrics else {}, optimal)

        def run(chunk: Chunk) -> Columns:
            angles = model.draw_angles(chunk.rng("angle"), chunk.size)
            fit, truths = estimator(chunk, angles), model.target(angles)
            return scorer.columns(chunk, fit, truths, (fit.values - truths) ** 2)

        # The target moves at a speed of at most |α|, as t crosses the prior's support.
        ceiling = float(model.direction @ model.direction) * min(2 * model.half_width, 2) ** 2
        plain = Simulation(route, TRUTHS, run, seconds, memory, ceiling, optimal=optimal)
        return with_rare_losses(plain, HilbertSchmidt(model.rows))

    def _on_route(self, route: Route, method: Method) -> Callable[[Chunk, Floats], Fit]:
        return self._estimator(_built_in(method), method, route)[0]

    def _estimator(
        self, name: str | None, method: Method, route: Route | None
    ) -> tuple[Callable[[Chunk, Floats], Fit], Route, float, float]:
        """The estimator, with its route, the seconds of a replicate and the bytes of a chunk."""
        model, rows = self.model, self.model.rows
        band = None if needed_tilt(HilbertSchmidt(rows)) else estimators.one_spike(model)
        if name == "plug_in" and route is None and band:
            quick = partial(estimators.spiked_plug_in, model, band)
            return quick, band.route, band.seconds, band.memory
        if route is not None and route.name == "band":
            raise Unsupported("it needs the whole sample, which the band route does not draw")
        if rows.p > MAX_SIMULATED_P:
            raise Unsupported(f"p={rows.p} is over the limit of {MAX_SIMULATED_P}; lower p")
        draws.require_range(rows)
        route, memory = route or draws.dense_route(rows, "bartlett"), draws.dense_memory(rows)
        if name == "plug_in":
            seconds = estimators.solver(model).seconds
            return partial(estimators.plug_in, model), route, seconds, memory
        if name == "bayes":
            seconds = 10 * costs.NUMPY_CALL + rows.p**2 * costs.ENTRY
            return partial(estimators.posterior_mean, model), route, seconds, memory
        draws.require_rows(rows)
        seconds = 5 * costs.PYTHON_CALL + rows.n * rows.p * (costs.NORMAL_DRAW + 2 * costs.ENTRY)
        return estimators.users(model, method), route, seconds, memory


def _built_in(method: Method) -> str | None:
    if name := built_in_name(method, ESTIMATORS):
        method.settings()
    return name


def _padded_direction(given: Floats | None, p: int, d: int) -> Floats:
    if given is None:
        return np.full(p, 1 / math.sqrt(p))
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
