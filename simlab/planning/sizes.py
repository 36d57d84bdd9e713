"""The three sample sizes of one known spectrum, and PCA's losses at a given size."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import Unsupported
from simlab.base.limits import require_memory
from simlab.base.settings import Settings
from simlab.montecarlo.measure import measure
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.schedule import Precision
from simlab.planning.crossing import CurvePoint, SampleSize, crossing, first_success
from simlab.planning.goals import Goal, RiskGoal
from simlab.planning.wide import is_wide, wide_simulation
from simlab.problems.eigenspace.model.placements import Placement
from simlab.problems.eigenspace.problem import PCA

# Rough CPU seconds for measuring one n: the budget, and the limits that only `patient` lifts.
_SECONDS_A_POINT = 1.5
_SLOWEST_PCA, _SLOWEST_BAYES = 10.0, 2.0
_MAX_REPS = 10**6


@dataclass(frozen=True)
class Sizes:
    """Finds the sample sizes that one spectrum needs to meet a goal.

    `problem` holds the settings of the model `pca`, apart from n and the loss. If `wide`, PCA is
    simulated on the leading directions only, and a limiting formula accounts for the others. If
    only the share `observed` of the entries is seen, the risk depends on the eigenvectors. `frame`
    then makes them, or else the risk is averaged over them.
    """

    problem: Mapping[str, Any]
    goal: Goal
    rtol: float
    seed: int
    patient: bool
    wide: bool = False
    observed: float = 1.0
    frame: Callable[[], Floats] | None = None

    @property
    def complete(self) -> "Sizes":
        """The same for rows without gaps."""
        return replace(self, observed=1.0, frame=None)

    @property
    def notes(self) -> list[str]:
        if self.observed == 1:
            return []
        vectors = "is that at the pilot's" if self.frame else "is averaged over all"
        return [
            f"Sizes count rows in which each entry is seen with probability {self.observed:g}. "
            f"PCA is that of the pairwise covariances (ipw), and its error {vectors} eigenvectors."
        ]

    def credited(self, factor: float) -> float:
        """Rows that are easier than Gaussian ones when complete need not be so with gaps."""
        return factor if self.observed == 1 else max(factor, 1)

    def of(self, eigenvalues: Floats, indices: Integers) -> "Sizes":
        """The same goal and rows, for another spectrum and target."""
        if self.frame:  # A pilot's columns may vary in fewer directions than their number.
            eigenvalues = np.pad(eigenvalues, (0, len(self.frame()) - len(eigenvalues)))
        problem = {"spectrum": "explicit", "values": eigenvalues, "indices": indices + 1}
        return replace(self, problem=problem | {"df": self.problem.get("df")})

    def at(self, n: int) -> PCA:
        gaps = {"observed": self.observed} if self.observed < 1 else {}
        return PCA(Settings({**self.problem, **gaps, "n": n, "loss": self.goal.loss}))

    def bound(self, n: int) -> float:
        """The best proven lower bound on the minimax risk."""
        bounds = [b for b in self.at(n).bounds_with(False) if b.proven and not b.reason]
        return max((b.value for b in bounds if "haar" in b.covers), default=0.0)

    def losses(self, n: int) -> Floats:
        """PCA's losses on enough samples to give their mean to twice `rtol`."""
        seen = []

        def mean(losses: Floats) -> CurvePoint:
            seen.append(losses)
            return RiskGoal(0).statistic(losses)

        self._measure("pca", n, 2 * self.rtol, mean)
        return seen[-1]

    @cached_property
    def proven(self) -> int:
        """The size below which every method provably fails for some U."""
        model = self.at(1).model
        return first_success(lambda n: not self.goal.is_impossible(model, n, self.bound(n)))

    @cached_property
    def pca(self) -> SampleSize:
        found = self._crossing("pca", round(1.2 * self.proven), self.rtol)
        return SampleSize(*(max(n, self.proven) for n in found))

    def best(self) -> tuple[SampleSize, str]:
        """The best method's size, and what to know about it if it is not the optimum itself."""
        problem = self.at(int(self.pca.n))
        found, note = self.pca, ""
        if self.observed < 1:
            name = "pca"
            note = "The best method for incomplete rows was not simulated, so that row shows PCA."
        elif isinstance(self.goal, RiskGoal):
            name = "bayes"
        else:
            name = "bayes_projection" if problem.model.indices[-1] >= problem.model.d else "pca"
            note = f"No method is known to be best for an angle, so that row shows {name}."
        try:
            if name != "pca":
                start = round(math.sqrt(self.proven * self.pca.n))
                found = self._crossing(name, start, 2 * self.rtol)
        except Unsupported as reason:
            note = f"The best method was not simulated ({reason}), so that row shows pca."
        if note:
            found = found._replace(low=self.proven)
            note += " Its range reaches down to the proven size."
        # The true sizes are in order, whatever the noise does.
        ordered = np.clip(found, self.proven, self.pca)
        return SampleSize(*map(int, ordered)), note

    def _crossing(self, name: str, start: int, rtol: float) -> SampleSize:
        level = self.goal.level(self.at(start).model.d)
        statistic = None if isinstance(self.goal, RiskGoal) else self.goal.statistic
        return crossing(partial(self._measure, name, statistic=statistic), level, start, rtol)

    def _measure(
        self, name: str, n: int, rtol: float, statistic: Callable[[Floats], CurvePoint] | None
    ) -> CurvePoint:
        problem = self.at(n)
        if self.observed < 1:
            # PCA of rows with zeros in their gaps is biased, and may never meet the goal.
            problem.at = Placement("pilot", self.frame) if self.frame else None
            simulation = problem.simulation(Method("ipw"))
        elif name == "pca" and self.wide and is_wide(problem.model):
            simulation = wide_simulation(problem.model, n, self.goal.loss)
        else:
            simulation = problem.simulation(Method(name))
        require_memory(simulation.memory, f"Simulating {name}", "Lower p.")
        # A slow simulation is a large one, whose loss is a sum of many terms and varies little,
        # unless single rows with heavy tails decide it.
        fewest = max(self.goal.min_reps, 400 if self.problem.get("df") and name == "pca" else 0)
        seconds = simulation.seconds * fewest
        if seconds > (_SLOWEST_PCA if name == "pca" else _SLOWEST_BAYES) and not self.patient:
            raise Unsupported(
                f"at n = {n:,} each trial takes about {seconds:.0f} s; patient=true runs it anyway"
            )
        affordable = max(fewest, round(_SECONDS_A_POINT / simulation.seconds))
        most = _MAX_REPS if self.patient else min(affordable, _MAX_REPS)
        simulation = replace(simulation, min_reps=max(fewest, min(simulation.min_reps, affordable)))
        seed = ["plan", self.seed, name, rtol]
        found = measure(simulation, Precision(None, rtol, most), seed, statistic)
        # The bracket's half-width bounds the bias of its midpoint.
        return CurvePoint(found.risk, found.se + found.half_width / 2)
