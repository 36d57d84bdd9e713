"""Running a simulation: its pilot, the checks on its chunks, and its risk without a store."""

import math
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from simlab.base.arrays import Floats, keep_freed_memory
from simlab.base.errors import BadOutput, ReplicateFailed
from simlab.base.returned import real_array
from simlab.montecarlo.protocol import METRIC, Columns, Simulation
from simlab.montecarlo.risk import Tally
from simlab.montecarlo.schedule import Precision, Schedule
from simlab.montecarlo.streams import Chunk, Pilot


class Measurement(NamedTuple):
    """A risk and its standard error. An optimal risk is within `half_width` of `risk` besides."""

    risk: float
    se: float
    reps: int
    half_width: float = 0.0


def measure(
    simulation: Simulation,
    precision: Precision,
    seed: Any = 0,
    statistic: Callable[[Floats], tuple[float, float]] | None = None,
) -> Measurement:
    """Simulate in this thread until the precision is met, by the same rule as a study.

    Parameters
    ----------
    simulation
        If it is `optimal`, the risk is the midpoint of its bracket. Replace its `min_reps` to
        let it stop sooner.
    precision
        `Precision(reps, None)`, or `Precision(None, rtol, max_reps)`.
    seed
        Any JSON value. With the route, it names the draws.
    statistic
        Measures something other than the mean, such as a quantile: it gives the value and its
        error from all the losses so far.

    Examples
    --------
    >>> from simlab.montecarlo.protocol import Route
    >>> squares = lambda chunk: {"loss": chunk.rng("x").random(chunk.size) ** 2}
    >>> found = measure(Simulation(Route("plain", 0), (), squares), Precision(None, 0.01, 10**6))
    >>> abs(found.risk - 1 / 3) < 5 * found.se <= 0.05 * found.risk
    True
    """
    keep_freed_memory()
    route, address = simulation.route, [seed, simulation.route.address]
    schedule = Schedule(route.first_chunk, route.largest_chunk)
    tuning = run_pilot(simulation, address, precision)
    min_reps = max(simulation.min_reps, tuning.get("min_reps", 0))
    tally, losses = Tally(precision, simulation.ceiling, min_reps), []
    wanted = tally.wanted
    for index in count():
        # Nothing will extend this run, so its last chunk need not be a whole one.
        size = min(schedule.size(index), max(wanted - tally.count, min(route.first_chunk, 8)))
        chunk = Chunk([address, index], size, tuning, tally.count)
        columns = checked(simulation.run(chunk), simulation, chunk)
        tally.add(columns)
        if statistic is None:
            wanted = tally.wanted
        else:
            losses.append(columns["loss"])
            if tally.count >= wanted:
                value, se = statistic(np.concatenate(losses)[: tally.count])
                if tally.count == precision.most or se <= (precision.rtol or 0) * value:
                    return Measurement(value, se, tally.count)
                shortfall = (se / (precision.rtol or 1) / value) ** 2 if value > 0 else math.inf
                wanted = min(math.ceil(tally.count * min(1.1 * shortfall, 8)), precision.most)
        if tally.count >= wanted:
            break
    means = tally.means()
    if not simulation.optimal:
        return Measurement(means["risk"].value, means["risk"].se, tally.count)
    half_width = (means["upper"].value - means["lower"].value) / 2
    return Measurement(means["optimal"].value, means["optimal"].se, tally.count, half_width)


def run_pilot(simulation: Simulation, address: Any, precision: Precision) -> Mapping[str, Any]:
    """What the simulation chooses on pilot draws, if it has a pilot."""
    if simulation.tune is None:
        return {}
    if simulation.tunes_to_precision:
        return simulation.tune(Pilot(address, precision.rtol, precision.reps))
    return simulation.tune(Pilot(address))


def checked(output: Columns, simulation: Simulation, chunk: Chunk) -> dict[str, Floats]:
    """A chunk's needed replicates, as columns of finite numbers. Only a metric may hold others."""
    unused = () if simulation.optimal else ("lower", "upper", "standard")
    columns = {name: real_array(output[name]) for name in output if name not in unused}
    if "loss" not in columns:
        raise BadOutput(f"the simulation returned {list(columns)}, with no column 'loss'")
    for name, values in columns.items():
        if values.shape != (chunk.size,):
            raise BadOutput(f"column {name!r} has shape {values.shape}, not {(chunk.size,)}")
        columns[name] = values = values[: chunk.needed]
        valid = np.isfinite(values)
        if not valid.all() and not name.startswith(METRIC):
            position = int(np.argmin(valid))
            raise ReplicateFailed(chunk.start + position, f"its {name} is {values[position]}")
    return columns
