"""Risks that come mostly from rare samples, as happens under a steep spectrum.

Plain draws would miss those samples, and give a risk that is far too low with a small error bar.
Nearly singular samples are reached by tilted draws, and other rare events by a longer run. Where
neither will do, the row is refused.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Columns, Simulation
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.parts import stages
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.tilt import Tilt

# Swaps that are more common than about 1 in 200 show in plain draws, which then vary less.
_LOG_RARE = -5.3
_MEANS = ("lower", "upper", "standard", "metric:")
# If a rare event could make up _SHARE of the risk, a run should expect it _MEETINGS times.
_MEETINGS, _SHARE = 30, 0.01
_LONGEST_RUN = 10**6
# A loss's standard deviation is often about this share of its mean.
_USUAL_SPREAD = 0.5


def needed_tilt(loss: Loss) -> Tilt | None:
    """The tilt, if the chance of swapping two directions across the boundary is small."""
    tilt = Tilt.of(loss)
    return tilt if tilt and tilt.log_chance < _LOG_RARE else None


def require_light_tails(model: EigenspaceModel) -> None:
    """Refuse a method that long rows can sway, where rare long rows would carry its risk.

    One row of great length that misses the b strong directions, or b nearly dependent ones, give
    losses with the tail index min(df + b, b·df + 1)/2, up to the size of the drop.
    """
    df, strong = model.observation.clean.tail_df, int(model.boundaries[0])
    if not model.observation.clean.has_t_rows or model.n <= strong:
        return
    index = min(df + strong, strong * df + 1) / 2
    above = np.flatnonzero(np.diff(model.in_target))
    drop = (model.spectrum.logs[above + 1] - model.spectrum.logs[above]).max()
    if index < 1.5 and index * drop < 2 * _LOG_RARE:
        raise Unsupported(
            f"with df={df:g} and so steep a spectrum, its risk lies in rows too rare "
            "to be drawn; raise df to 2, or use tyler or spatial_sign"
        )


def with_rare_losses(simulation: Simulation, loss: Loss) -> Simulation:
    """A simulation on the dense draws, by importance sampling if this model calls for it.

    It must have no control variates, whose means hold only for plain draws.
    """
    tilt = needed_tilt(loss)
    if tilt is None:
        return simulation
    impose = partial(draws.impose, loss.model.seen_through(loss.model.observation.clean))

    def run(chunk: Chunk) -> Columns:
        plain = simulation.run(chunk)
        tilted, weights = tilt.draw(chunk, impose)
        rare = simulation.run(replace(chunk, address=tilted.address, memo=tilted.memo))
        traits = {name: plain[name] * rare[name] for name in plain if name.startswith("is_")}
        means = {name: weights * rare[name] for name in rare if name.startswith(_MEANS)}
        weighted = {"estimate": weights * risk_column(rare), "paired": weights * rare["loss"]}
        return {"loss": plain["loss"]} | weighted | means | traits

    return replace(
        simulation, run=run, seconds=2 * simulation.seconds, memory=2 * simulation.memory
    )


def with_room_for_ruin(simulation: Simulation, loss: Loss) -> Simulation:
    """Raise the least number of replicates, so that costly rare events occur often enough.

    The events are those of `Observation.ruin_chances`. A pilot decides which ones matter, and
    refuses the row if they need too long a run.
    """
    model, count = loss.model, int(loss.model.boundaries[-1])
    each = (stage.ruin_chances(model.spectrum, count) for stage in stages(model.observation))
    rare = [chance for chances in each for chance in chances if 0 < chance < _MEETINGS / 128]
    if not rare or loss.target != SUBSPACE:
        return simulation
    ceiling = loss.ceiling if loss.invariant else 2.0 * model.d

    def tune(pilot: Pilot) -> dict[str, Any]:
        tuning = dict(simulation.tune(pilot)) if simulation.tune else {}
        if pilot.reps and _MEETINGS / min(rare) <= max(pilot.reps, _MEETINGS / _SHARE):
            return tuning  # The run's length is fixed, and no event is rare enough to refuse it.
        size = min(8, simulation.route.largest_chunk, math.ceil((pilot.reps or _LONGEST_RUN) / 4))
        risk = np.median(simulation.run(pilot.chunk("usual loss", size, tuning))["loss"])
        rarest = 1.0
        for chance in sorted(rare, reverse=True):
            if _matters(chance, ceiling, risk, pilot.reps):
                # Such a sample costs a twentieth of the ceiling, as a cautious guess.
                rarest, risk = chance, risk + chance * ceiling / 20
        needed = math.ceil(_MEETINGS / rarest)
        if needed > max(pilot.reps or _LONGEST_RUN, _MEETINGS / _SHARE):
            raise Unsupported(
                f"its risk lies in samples that come about once in {1 / rarest:,.0f}, so it needs "
                f"reps={needed:.0e} or more; set that, or make the spectrum less steep"
            )
        return (
            tuning | {"min_reps": max(needed, tuning.get("min_reps", 0))} if rarest < 1 else tuning
        )

    return replace(simulation, tune=tune, tunes_to_precision=True)


def _matters(chance: float, cost: float, risk: float, reps: int | None) -> bool:
    """Whether an event of this chance and cost could move the risk by more than its error shows.

    A run that misses it is too low by chance × cost. One that meets it by luck is off by the
    event's own noise, which is harmless while the usual losses vary more.
    """
    spread = _USUAL_SPREAD * risk
    error = spread / math.sqrt(reps) if reps else 0
    return chance * cost > max(_SHARE * risk, error) and chance * cost**2 > spread**2
