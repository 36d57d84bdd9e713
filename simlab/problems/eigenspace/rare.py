"""Any estimator's risk where nearly singular samples carry it: a steep drop, with n close to d.

Plain draws would miss those samples, and give a risk that is far too low with a small error bar.
So each chunk is also run on tilted draws, whose weighted losses give the risk.
"""

from dataclasses import replace

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Columns, Simulation
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.pca.tilt import Tilt

# Swaps that are more common than about 1 in 200 show in plain draws, which then vary less.
_LOG_RARE = -5.3


def needed_tilt(model: Model) -> Tilt | None:
    """The tilt, if the chance of swapping two directions across the boundary is small."""
    tilt = Tilt.of(model)
    if tilt is None:
        return None
    above = np.searchsorted(np.cumsum(model.spectrum.counts), tilt.boundary)
    log_ratio = model.spectrum.logs[above + 1] - model.spectrum.logs[above]
    return tilt if log_ratio * tilt.freedom / 2 < _LOG_RARE else None


def with_rare_losses(simulation: Simulation, model: Model) -> Simulation:
    """A simulation on the dense draws, by importance sampling if this model calls for it."""
    tilt = needed_tilt(model)
    if tilt is None:
        return simulation

    def impose(chunk: Chunk, row: int, pivots: Floats) -> None:
        rows = row + np.arange(pivots.shape[1])
        draws.white_factor(model, chunk)[:, rows, rows] = pivots

    def run(chunk: Chunk) -> Columns:
        plain = simulation.run(chunk)
        tilted, weights = tilt.draw(chunk, impose)
        rare = simulation.run(replace(chunk, address=tilted.address, memo=tilted.memo))
        traits = {name: plain[name] * rare[name] for name in plain if name.startswith("is_")}
        ends = {end: weights * rare[end] for end in ("lower", "upper") if end in rare}
        # Control variates are fitted to plain draws, but a bracket's upper end suits any.
        estimate = weights * (risk_column(rare) if ends else rare["loss"])
        weighted = {"estimate": estimate, "paired": weights * rare["loss"]}
        return {"loss": plain["loss"]} | weighted | ends | traits

    return replace(
        simulation, run=run, seconds=2 * simulation.seconds, memory=2 * simulation.memory
    )
