"""Control variates: subtract from each loss a multiple of statistics whose means are known.

The multiples are fitted on pilot draws, so the adjusted losses stay independent and unbiased.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.moments import Moments
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.streams import Chunk, Pilot

# Leaving in a thousandth of the fitted part keeps the error bar far above the rounding in losses
# and exact means, however good the controls are.
_SUBTRACTED = 0.999
_LEAST_GAIN = 1.15
_REPS_PER_KURTOSIS = 12


@dataclass(frozen=True)
class Controlled:
    """A simulation's `tune` and `run`, with `tunes_to_precision` set.

    What the controls leave has heavier tails than the loss, so its error bar needs more
    replicates to be believed. They are dropped from a run that is too short for that.

    Attributes
    ----------
    losses, controls
        A chunk's losses, and its controls, (size, k).
    means
        The controls' exact means, (k,).
    pilot_chunks
        The sizes of the pilot's chunks.
    least_reps
        The replicates that rare events call for, which a pilot is too short to see.
    """

    losses: Callable[[Chunk], Floats]
    controls: Callable[[Chunk], Floats]
    means: Callable[[], Floats]
    pilot_chunks: tuple[int, ...]
    least_reps: int

    def tune(self, pilot: Pilot) -> dict[str, Any]:
        if pilot.reps is not None and pilot.reps < self.least_reps:
            return {}
        chunks = (pilot.chunk(label, size) for label, size in enumerate(self.pilot_chunks))
        drawn = [(self.losses(chunk), self.controls(chunk)) for chunk in chunks]
        losses, controls = map(np.concatenate, zip(*drawn, strict=True))
        coefficients = _SUBTRACTED * _regress(losses, controls)

        plain, adjusted = Moments(), Moments()
        plain.add(losses)
        adjusted.add(losses - controls @ coefficients)
        # A fit flatters itself on its own draws, and then costs as much again on new ones.
        optimism = (len(losses) + len(coefficients)) / (len(losses) - len(coefficients))
        if not plain.deviation > adjusted.deviation * math.sqrt(_LEAST_GAIN * optimism):
            return {}
        needed = max(self.least_reps, math.ceil(_REPS_PER_KURTOSIS * adjusted.kurtosis))
        if pilot.reps is not None and pilot.reps < needed:
            return {}
        if pilot.rtol is not None and (plain.deviation / plain.mean / pilot.rtol) ** 2 < needed:
            return {}
        return {
            "coefficients": coefficients.tolist(),
            "means": self.means().tolist(),
            "min_reps": needed,
            "detail": "control variates",
        }

    def run(self, chunk: Chunk) -> Columns:
        losses = self.losses(chunk)
        if "coefficients" not in chunk.tuning:
            return {"loss": losses}
        centred = self.controls(chunk) - np.array(chunk.tuning["means"])
        return {"loss": losses, "estimate": losses - centred @ chunk.tuning["coefficients"]}


def _regress(losses: Floats, controls: Floats) -> Floats:
    centred = controls - controls.mean(axis=0)
    spans = np.abs(centred).max(axis=0)
    spans[spans == 0] = 1
    slopes: Floats = np.linalg.lstsq(centred / spans, losses - losses.mean())[0]
    return slopes / spans
