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

# Good controls leave only rounding and events too rare to be drawn, and an error bar would see
# neither. A fair coin worth this share of the risk widens the bar, and does not move the mean.
_COIN = 1e-3
_LEAST_REPS = 64
_LEAST_GAIN = 1.15
_REPS_PER_KURTOSIS = 12
_PILOT_SECONDS = 0.01


@dataclass(frozen=True)
class Controlled:
    """A simulation's `tune` and `run`, with `tunes_to_precision` set.

    The adjusted losses have heavier tails than the plain ones, so their standard error needs more
    replicates to be reliable. The controls are dropped from a run that is too short for that.

    Attributes
    ----------
    losses, controls
        A chunk's losses, and its controls, (size, k).
    means
        The controls' exact means, (k,).
    pilot_chunks
        The sizes of the pilot's chunks.
    """

    losses: Callable[[Chunk], Floats]
    controls: Callable[[Chunk], Floats]
    means: Callable[[], Floats]
    pilot_chunks: tuple[int, ...]

    def tune(self, pilot: Pilot) -> dict[str, Any]:
        if pilot.reps is not None and pilot.reps < _LEAST_REPS:
            return {}
        chunks = (pilot.chunk(label, size) for label, size in enumerate(self.pilot_chunks))
        drawn = [(self.losses(chunk), self.controls(chunk)) for chunk in chunks]
        losses, controls = map(np.concatenate, zip(*drawn, strict=True))
        coefficients = _regress(losses, controls)
        residuals, plain = losses - controls @ coefficients, _moments(losses)
        # The residual variance is too low on the fitted draws, and as much too high on new ones.
        optimism = (len(losses) + len(coefficients)) / (len(losses) - len(coefficients))
        if not plain.deviation > _moments(residuals).deviation * math.sqrt(_LEAST_GAIN * optimism):
            return {}

        offset = float(self.means() @ coefficients)
        coin = _COIN * abs(residuals.mean() + offset)
        residuals[::2] += 2 * coin
        needed = math.ceil(_REPS_PER_KURTOSIS * _moments(residuals).kurtosis)
        if pilot.reps is not None and pilot.reps < needed:
            return {}
        if pilot.rtol is not None and (plain.deviation / plain.mean / pilot.rtol) ** 2 < needed:
            return {}
        tuning = {"coefficients": coefficients.tolist(), "offset": offset, "coin": coin}
        return tuning | {"min_reps": needed, "detail": "control variates"}

    def run(self, chunk: Chunk) -> Columns:
        losses, tuning = self.losses(chunk), chunk.tuning
        if not tuning:
            return {"loss": losses}
        fitted = self.controls(chunk) @ tuning["coefficients"] - tuning["offset"]
        coins = tuning["coin"] * (2 * chunk.rng("coin").integers(2, size=chunk.size) - 1)
        return {"loss": losses, "estimate": losses - fitted + coins}


def pilot_chunks(seconds: float, control_count: int, largest_chunk: int) -> tuple[int, ...]:
    """Enough replicates to fit the controls, and more if each takes few `seconds`."""
    size = int(np.clip(_PILOT_SECONDS / seconds, 40 + 8 * control_count, 512))
    step = min(size, largest_chunk)
    return (step,) * -(-size // step)


def _moments(values: Floats) -> Moments:
    moments = Moments()
    moments.add(values)
    return moments


def _regress(losses: Floats, controls: Floats) -> Floats:
    centred = controls - controls.mean(axis=0)
    spans = np.abs(centred).max(axis=0)
    spans[spans == 0] = 1
    slopes: Floats = np.linalg.lstsq(centred / spans, losses - losses.mean())[0] / spans
    return slopes
