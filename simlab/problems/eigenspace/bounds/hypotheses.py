"""The classical reductions to testing, on the Gaussian laws, of which t rows are a garbling."""

import functools
import math

import numpy as np
from scipy import special

from simlab import inequalities
from simlab.base.arrays import Floats, Integers
from simlab.problems.eigenspace.bounds.found import Found
from simlab.problems.eigenspace.bounds.matching import greedy_matching
from simlab.problems.eigenspace.bounds.nodes import Nodes
from simlab.problems.eigenspace.bounds.windows import Windows
from simlab.problems.eigenspace.model import Model

# A Gaussian matrix's two norms each exceed their usual size by this with probability under e⁻².
_SLACK = 2.0
_LOG_TYPICAL = math.log(1 - 2 * math.exp(-(_SLACK**2) / 2))
_SQUARED_RADII = np.array([1e-3, 5e-3, 0.02, 0.05, 0.1, 0.2, 0.35])[:, None, None]


def le_cam(nodes: Nodes) -> Found:
    """Two hypotheses: the closest pair across the boundary, turned by the best angle."""
    sines, tv = _best_turns(nodes.model, nodes.distances.min(keepdims=True))
    value = inequalities.le_cam_tv(separation=2 * sines[0] ** 2, tv=tv[0])
    return Found(value, f"angle {math.asin(sines[0]):.3g}")


def assouad(parts: list[Nodes]) -> Found:
    """A cube of hypotheses: disjoint pairs across the boundary, each turned or not."""
    total = planes = 0.0
    for nodes in parts:
        across = nodes.inside[:, None] != nodes.inside
        pairs = greedy_matching(across / (1e-300 + nodes.information), nodes.counts)
        chosen = np.nonzero(np.triu(pairs))
        sines, tv = _best_turns(nodes.model, nodes.information[chosen])
        total += inequalities.assouad(separation=2 * sines**2, tv=tv, signs=pairs[chosen]).sum()
        planes += pairs[chosen].sum()
    return Found(total, f"{planes:.0f} planes")


def fano(windows: Windows) -> Found:
    """A packing of the Grassmannian of the best window, by the graphs of matrices εB.

    The B are a maximal set, at mutual distance √(ρ·ab), among the a×b matrices whose norms are
    typical of a Gaussian one. A ball of that radius holds little Gaussian mass, so they are many.
    """
    nodes = windows.nodes
    rows, columns = _some(len(windows.rows)), _some(len(windows.columns))
    inner, outer = windows.inner[rows, None], windows.outer[columns]

    def extreme(which: np.ufunc, levels: Integers) -> Integers:
        of_rows = which.accumulate(levels[windows.rows])[rows]
        of_both: Integers = which.outer(of_rows, which.accumulate(levels[windows.columns])[columns])
        return of_both

    widest = nodes.model.information(
        extreme(np.minimum, nodes.top), extreme(np.maximum, nodes.bottom)
    )
    dimension, rho = inner * outer, _SQUARED_RADII
    log_count = np.maximum(_LOG_TYPICAL + dimension * (rho - 1 - np.log(rho)) / 2, math.log(2))
    operator = (np.sqrt(inner) + np.sqrt(outer) + _SLACK) ** 2
    frobenius = (np.sqrt(dimension) + _SLACK) ** 2

    # Half of what the code can bear goes on information, unless the graphs saturate first.
    spare = log_count - math.log(2)
    squared_step = np.minimum(spare / frobenius / np.maximum(widest, 1e-20), 1 / operator)
    values = inequalities.fano(
        separation=2 * squared_step * rho * dimension / (1 + squared_step * operator) ** 2,
        information=np.minimum(spare, widest.clip(max=1e200) * frobenius / operator) / 2,
        log_count=log_count,
    )
    _, row, column = np.unravel_index(values.argmax(), values.shape)
    return Found(values.max(), f"window of {inner[row, 0] + outer[column]:.0f}")


def _some(count: int) -> Integers:
    """Positions below `count`, geometrically spaced and with both ends."""
    return np.unique((count ** np.linspace(0, 1, 16)).round()).astype(np.int64) - 1


def _best_turns(model: Model, information: Floats) -> tuple[Floats, Floats]:
    """The best sin θ for each pair, and the exact total variation between its two laws.

    The best test errs with probability P(t > √I·sin θ/2), for Student's t on n degrees of freedom,
    or a normal t in denoising.
    """
    freedom = float(model.n) if model.sigma is None else math.inf
    reach = np.sqrt(information) / 2
    threshold = np.minimum(reach, _best_threshold(freedom))
    sines = np.divide(threshold, reach, out=np.ones(len(reach)), where=reach > threshold)
    return sines, 1 - 2 * special.stdtr(freedom, -threshold)


@functools.lru_cache(maxsize=1024)
def _best_threshold(freedom: float) -> float:
    """The t that maximises t²·P(T > t). With n ≤ 2 that never falls, but 1 − TV loses digits."""
    thresholds = np.linspace(1.15, 2.65, 76) if freedom > 2 else np.array([1e4 ** (1 / freedom)])
    return float(thresholds[np.argmax(thresholds**2 * special.stdtr(freedom, -thresholds))])
