"""How an estimator of a matrix fares on the rare samples that can make its risk infinite.

A run may meet too few of them for its losses' tail to show it. But the model knows how rare they
are, so it is enough to make some and see how fast the loss grows. If a sample is r times more
extreme with a chance of order r^(−index), and its loss is of order r^growth, then the losses' tail
has a shape of at least growth/index.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import ReplicateFailed, Unsupported
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.streams import Pilot
from simlab.montecarlo.tails import Untrusted, spoilt_by
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.observations.sample import Sample
from simlab.problems.eigenspace.model.targets import INVERSE, MATRIX
from simlab.problems.eigenspace.sampling.data import Data

_FACTORS = (1e2, 1e3, 1e4)
_SAMPLES = 3
# From this |n − p| on, even the plain inverse's squared error has a variance.
_AMPLE_SPARE_ROWS = 8
# Slower growth may be that of a logarithm, which spoils nothing.
_LEAST_GROWTH = 1


@dataclass(frozen=True)
class Extreme:
    """`strain(rows, r)` makes samples r times more extreme, which is r^index times rarer."""

    cause: str
    strain: Callable[[Floats, float], Floats]
    index: float

    def explanation(self, spoilt: Untrusted) -> str:
        moment = "mean" if spoilt == "mean" else "variance"
        return f"its loss grows so fast with {self.cause} that its {moment} is infinite"


@dataclass(frozen=True, eq=False)
class _Strained(Data):
    """Data whose clean rows are changed before they are turned and garbled."""

    extreme: Extreme = field(kw_only=True)
    factor: float = field(kw_only=True)

    def _aligned_draw(self) -> Floats:
        return self.extreme.strain(super()._aligned_draw(), self.factor)


def extreme_for(loss: Loss) -> Extreme | None:
    """The kind of rare sample that may decide a risk under this loss, if there is one."""
    clean = loss.model.observation.clean
    if loss.target == MATRIX and clean.has_t_rows:
        return Extreme("the length of one row", _with_long_row, clean.tail_df)
    if loss.target == INVERSE and isinstance(clean, Sample):
        spare = abs(clean.n - loss.model.p)
        if spare < _AMPLE_SPARE_ROWS:
            return Extreme("the sample's nearness to a singular one", _nearly_singular, spare + 1)
    return None


def spoilt_columns(
    extreme: Extreme, loss: Loss, score: Callable[[Data], Columns], pilot: Pilot
) -> dict[str, Untrusted]:
    """Which of the loss and the metrics grow so fast on such samples that their mean is spoilt."""
    found: dict[str, Untrusted] = {}
    strained = partial(
        _Strained, loss.model, prior=loss.model.prior, exact_frames=True, extreme=extreme
    )
    for sample in range(_SAMPLES):
        # Each chunk has the same draws, and its own memory of what was made from them.
        chunks = {factor: pilot.chunk(f"extreme {sample}", 1) for factor in _FACTORS}
        try:
            # These samples are no replicates, so the user should not hear of trouble with them.
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                scores = [score(strained(chunk, factor=factor)) for factor, chunk in chunks.items()]
        except (ReplicateFailed, Unsupported):
            continue
        for name in scores[0]:
            growth = _growth(np.concatenate([each[name] for each in scores]))
            if growth >= _LEAST_GROWTH and (spoilt := spoilt_by(growth / extreme.index)):
                found[name] = max(spoilt, found.get(name, ""))
    return found


def _growth(losses: Floats) -> float:
    """The least power by which they grow from one factor to the next, or NaN."""
    with np.errstate(all="ignore"):
        powers = np.diff(np.log(np.abs(losses))) / np.diff(np.log(_FACTORS))
    # Lower terms leave a power of 4 at 3.999, and df=4 is just the case that must be caught.
    return round(float(powers.min()), 1)


def _with_long_row(rows: Floats, factor: float) -> Floats:
    """A row outweighs the other n from √n times their length on."""
    rows = rows.copy()
    rows[:, 0] *= factor * math.sqrt(rows.shape[1])
    return rows


def _nearly_singular(rows: Floats, factor: float) -> Floats:
    left, values, right = np.linalg.svd(rows, full_matrices=False)
    values[:, -1] /= factor
    return np.asarray(left * values[:, None, :] @ right)
