"""A control variate from a standard estimator that has a much quicker route of its own.

The control is the standard's loss on the same draws, less its mean loss over a few fresh draws on
the quick route. That has mean zero and leaves the replicates independent, so their error is honest.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.controls import Controlled
from simlab.montecarlo.protocol import Columns, Simulation
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.streams import Chunk, Pilot

# An estimator may fail rarely, which only replicates can show. So a run keeps at least _LEAST_REPS,
# _LEAST_SHARE of its length without the control, and enough that unseen failures cannot double the
# risk.
_LEAST_REPS = 256
_LEAST_SHARE = 1 / 16
_LOOK, _PILOT = 12, 48


def with_paired_control(
    simulation: Simulation, standard: Callable[[Chunk], Columns], quick: Simulation
) -> Simulation:
    """Add the control to `simulation` if a pilot shows that it saves time, unless `reps` is fixed.

    `standard` runs on the draws of `simulation`, and `quick` has the same risk on its own draws.
    """

    def controlled(plan: Mapping[str, Any], losses: Callable[[Chunk], Floats]) -> Controlled:
        def controls(chunk: Chunk) -> Floats:
            fresh = _quick_losses(quick, chunk.address, chunk.size * plan["repeats"], plan["quick"])
            means = fresh.reshape(chunk.size, -1).mean(axis=1)
            return np.asarray(standard(chunk)["loss"] - means)[:, None]

        return Controlled(losses, controls, lambda: np.zeros(1), _sizes(simulation, _PILOT))

    def tune(pilot: Pilot) -> dict[str, Any]:
        if pilot.rtol is None:
            return {}
        looks = [pilot.chunk(f"look {at}", n) for at, n in enumerate(_sizes(simulation, _LOOK))]
        # A few draws can only rule the control out. The quick route then says how losses vary.
        for cheaper_first in (standard, simulation.run):
            losses = np.concatenate([risk_column(cheaper_first(chunk)) for chunk in looks])
            if losses.var(ddof=1) <= _LEAST_REPS / 2 * (pilot.rtol * losses.mean()) ** 2:
                return {}
        losses = _quick_losses(quick, [pilot.address, "look"], _LEAST_REPS, {})
        error = pilot.rtol * losses.mean()
        plain_reps = losses.var(ddof=1) / error**2
        least = max(_LEAST_REPS, _LEAST_SHARE * plain_reps, 3 * simulation.ceiling / losses.mean())
        if not plain_reps > 2 * least:
            return {}
        tuning = dict(quick.tune(pilot)) if quick.tune else {}
        spread = _quick_losses(quick, [pilot.address, "pilot"], _PILOT, tuning).var()
        # Enough quick replicates to use up half the variance allowed, if they stay the cheaper.
        repeats = min(2 * spread / error**2 / least, simulation.seconds / quick.seconds)
        repeats = max(repeats, tuning.get("min_reps", 0) / least, 1)
        plan = {"quick": tuning, "repeats": math.ceil(repeats)}
        fitted = controlled(plan, lambda chunk: risk_column(simulation.run(chunk))).tune(pilot)
        if not fitted:
            return {}
        return fitted | plan | {"min_reps": max(fitted["min_reps"], math.ceil(least))}

    def run(chunk: Chunk) -> Columns:
        columns = simulation.run(chunk)
        if not chunk.tuning or chunk.only is not None:
            return columns
        adjusted = controlled(chunk.tuning, lambda _: risk_column(columns)).run(chunk)
        return {**columns, "estimate": adjusted["estimate"]}

    return replace(simulation, run=run, tune=tune, tunes_to_precision=True)


def _quick_losses(quick: Simulation, address: Any, count: int, tuning: Mapping[str, Any]) -> Floats:
    sizes = enumerate(_sizes(quick, count))
    chunks = (Chunk([address, "quick", at], size, tuning) for at, size in sizes)
    return np.concatenate([risk_column(quick.run(chunk)) for chunk in chunks])


def _sizes(simulation: Simulation, count: int) -> tuple[int, ...]:
    """Chunk sizes that add up to `count`."""
    step = simulation.route.largest_chunk
    return tuple(min(step, count - start) for start in range(0, count, step))
