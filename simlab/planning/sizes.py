"""The three sample sizes of one known spectrum."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from simlab.base.errors import Unsupported
from simlab.base.limits import require_memory
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.risk import optimal_column, risk_column
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.planning.crossing import Estimate, SampleSize, crossing, first_success
from simlab.planning.goals import Goal, RiskGoal
from simlab.problems.eigenspace.problem import PCA

# Rough CPU seconds for one trial of an n: what is spent on precision, and what is refused.
_SECONDS_A_POINT = 1.5
_SLOWEST_PCA, _SLOWEST_BAYES = 10.0, 2.0
_MAX_REPS = 10**6


@dataclass(frozen=True)
class Sizes:
    """`problem` holds the settings of the model `pca`, apart from n and the loss."""

    problem: Mapping[str, Any]
    goal: Goal
    rtol: float
    seed: int
    patient: bool

    def at(self, n: int) -> PCA:
        return PCA(Settings({**self.problem, "n": n, "loss": self.goal.loss}))

    @cached_property
    def proven(self) -> int:
        """With fewer rows every method fails for some U, as more rows never hurt the best one."""

        def may_succeed(n: int) -> bool:
            problem = self.at(n)
            bounds = [b for b in problem.bounds() if b.proven and not b.reason]
            best = max((b.value for b in bounds if "haar" in b.covers), default=0.0)
            return not self.goal.is_impossible(problem.model, best)

        return first_success(may_succeed)

    @cached_property
    def pca(self) -> SampleSize:
        return self._crossing("pca", round(1.2 * self.proven), self.rtol)

    def best(self) -> tuple[SampleSize, str]:
        """The best method's size, and what to know about it if it is not the optimum itself."""
        problem = self.at(int(self.pca.n))
        found, note = self.pca, ""
        if isinstance(self.goal, RiskGoal):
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
        ordered = np.clip(found, self.proven, np.maximum(self.pca, self.proven))
        return SampleSize(*map(int, ordered)), note

    def _crossing(self, name: str, start: int, rtol: float) -> SampleSize:
        level = self.goal.level(self.at(start).model.d)
        return crossing(partial(self._measure, name), level, start, rtol)

    def _measure(self, name: str, n: int, rtol: float) -> Estimate:
        problem = self.at(n)
        simulation = problem.simulation(Method(name))
        require_memory(simulation.memory, f"Simulating {name}", "Lower p.")
        # A slow simulation is a large one, whose loss is a sum of many terms and varies little,
        # unless single rows with heavy tails decide it.
        fewest = max(self.goal.min_reps, 0 if problem.model.df is None or name != "pca" else 400)
        seconds = simulation.seconds * fewest
        if seconds > (_SLOWEST_PCA if name == "pca" else _SLOWEST_BAYES) and not self.patient:
            raise Unsupported(
                f"at n = {n:,} each trial takes about {seconds:.0f} s; patient=true runs it anyway"
            )
        affordable = max(fewest, round(_SECONDS_A_POINT / simulation.seconds))
        most = _MAX_REPS if self.patient else min(affordable, _MAX_REPS)

        address = ["plan", self.seed, name, simulation.route.address, rtol]
        pilot = Pilot(address, rtol=rtol if simulation.tunes_to_precision else None)
        tuning = simulation.tune(pilot) if simulation.tune else {}
        wanted = max(fewest, min(max(simulation.min_reps, tuning.get("min_reps", 0)), affordable))
        values, slack = np.empty(0), 0.0
        while True:
            while len(values) < wanted:
                size = min(wanted - len(values), simulation.route.largest_chunk)
                columns = simulation.run(Chunk([address, len(values)], size, tuning))
                if simulation.optimal:
                    slack += float((columns["upper"] - columns["lower"]).sum()) / 2
                    fresh = optimal_column(columns)
                else:
                    fresh = risk_column(columns) if self.goal.loss == "hs" else columns["loss"]
                values = np.r_[values, fresh]
            value, se = self.goal.statistic(values)
            if se <= rtol * value or len(values) >= most:
                # The bracket's half-width bounds the bias of its midpoint.
                return Estimate(value, se + slack / len(values) / 2)
            wanted = min(math.ceil(len(values) * min(1.1 * (se / value / rtol) ** 2, 8)), most)
